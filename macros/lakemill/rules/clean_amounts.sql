{# Amounts written for people. One with more than the rule's `places` is quarantined, not rounded. #}

{% macro clean_currency(column, rule) %}
    {% set symbol = '(?:[A-Z]{0,2}\\p{Sc}|[A-Z]{3}|[kF]r\\.?|Rs?\\.?|z\\x{142}|K\\x{10d}|Ft|lei)' %}
    {% set marks = '[-+()\\x{2212}\\s\\pZ]*' %}
    {% set around = marks ~ symbol ~ '?' ~ marks %}
    {% set amount = lakemill.plain_number(column.sql, rule.look, rule.get('places'), around, around, '') %}
    {% set sign = 'case ' ~ lakemill.regex_substitute(column.sql, '[^-+()\\x{2212}]+', '')
        ~ " when '' then '' when '+' then '' when '-' then '-' when '−' then '-' when '()' then '-' end" %}
    {# Excel's Accounting format writes zero as a dash beside the symbol. #}
    {% set gap = lakemill.space_class() ~ '*' %}
    {% set is_zero = lakemill.regex_matches(column.sql, gap ~ '(?:' ~ symbol ~ gap ~ '-|-' ~ gap ~ symbol ~ ')' ~ gap) %}
    {% set digits = 'coalesce(\n            ' ~ sign ~ '\n            || nullif(' ~ amount ~ ", ''),\n            case when " ~ is_zero ~ " then '0' end)" %}
    {% do return({'sql': 'try_cast(' ~ digits ~ ' as ' ~ rule.gives ~ ')', 'strict': true}) %}
{% endmacro %}


{% macro clean_percent(column, rule) %}
    {% set number = lakemill.plain_number(column.sql, rule.look, rule.get('places'), '', lakemill.space_class() ~ '*%?') %}
    {% if rule.argument == 'fraction' %}
        {% set number = 'nullif(' ~ number ~ ", '') || case when contains(" ~ column.sql ~ ", '%') then 'e-2' else '' end" %}
    {% endif %}
    {% do return({'sql': 'try_cast(' ~ number ~ ' as ' ~ rule.gives ~ ')', 'strict': true}) %}
{% endmacro %}
