{# The engines' own casts take different things (1_000, 0x1f, 6.5 as an integer, 1d), so a pattern decides.
   On DuckDB a cheaper test lets plain values past it. #}
{% macro text_to_number(sql, type, look=none) %}
    {% set space, name = lakemill.space_class() ~ '*', lakemill.sql_type(type) %}
    {% if look %}
        {% set sql = lakemill.plain_number(sql, look) %}
        {% if type.startswith('decimal') %}{{ return('try_cast(' ~ sql ~ ' as ' ~ name ~ ')') }}{% endif %}
    {% endif %}
    {# An integer takes no exponent: 1.23457E+15 is an identifier that a spreadsheet has damaged. #}
    {% set number = '([+-]?\\d+)(?:\\.0*)?' if type == 'integer'
        else '([+-]?(?:\\d+(?:\\.\\d*)?|\\.\\d+)(?:[eE][+-]?\\d{1,3})?)' %}
    {% set careful = 'try_cast(' ~ lakemill.regex_group(sql, '^' ~ space ~ number ~ space ~ '\\z') ~ ' as ' ~ name ~ ')' %}
    {% if type == 'double' %}
        {% set careful = lakemill.finite(careful) %}
    {% endif %}
    {% if target.type != 'duckdb' %}{{ return(careful) }}{% endif %}

    {% set quick = 'try_cast(' ~ sql ~ ' as ' ~ name ~ ')' %}
    {% if type == 'integer' %}
        {{ return('case when cast(' ~ quick ~ ' as varchar) = ' ~ sql ~ ' then ' ~ quick
            ~ '\n            else ' ~ careful ~ ' end') }}
    {% endif %}
    {% set plain = 'not contains(' ~ sql ~ ", '_') and not contains(" ~ sql ~ ", 'e') and not contains(" ~ sql
        ~ ", 'E')" %}
    {% if type == 'double' %}
        {% set plain = sql ~ " >= '-' and not contains(" ~ sql ~ ", '_') and isfinite(" ~ quick ~ ')' %}
    {% endif %}
    {{ return('coalesce(case when ' ~ plain ~ ' then ' ~ quick ~ ' end,\n            ' ~ careful ~ ')') }}
{% endmacro %}


{% macro finite(sql) -%}
    case when abs({{ sql }}) <= 1.7976931348623157e308 then {{ sql }} end
{%- endmacro %}


{#
    The number of this `look` in a text, with a point and no grouping. Empty unless the text is `before`, a number with
    at most these `places`, then `after`.
#}
{% macro plain_number(sql, look, places=none, before='', after='', sign='[+-]?') %}
    {% set space = lakemill.space_class() ~ '*' %}
    {% set gap = {' ': lakemill.space_class(), "'": '[\\x27\\x{2019}]'}.get(look.group, '[' ~ look.group ~ ']') %}
    {# Groups of two are India's. #}
    {% set grouped = '|[1-9]\\d{0,2}(?:' ~ gap ~ '\\d{2,3})*' ~ gap ~ '\\d{3}' if look.group else '' %}
    {% set fraction = '[' ~ look.point ~ ']\\d' ~ ('*' if places is none else '{0,' ~ places ~ '}0*') %}
    {% set number = '(?:(?:\\d+' ~ grouped ~ ')(?:' ~ fraction ~ ')?|' ~ fraction ~ ')' %}
    {% set found = lakemill.regex_group(sql, '^' ~ space ~ before ~ '(' ~ sign ~ number ~ ')' ~ after ~ space ~ '\\z') %}
    {% set bare = found if not look.group else 'replace(' ~ found ~ ", '" ~ look.group ~ "', '')" if look.group in '.,'
        else lakemill.regex_substitute(found, gap, '') %}
    {% do return('replace(' ~ bare ~ ", ',', '.')" if look.point == ',' else bare) %}
{% endmacro %}


{% macro number_to_number(sql, from_type, to_type) %}
    {% set direct = 'try_cast(' ~ sql ~ ' as ' ~ lakemill.sql_type(to_type) ~ ')' %}
    {% if to_type == 'integer' %}
        {# Databricks would take 2^63 for the largest integer. #}
        {% set fits = ' and abs(' ~ sql ~ ') < 9.223372036854775808e18' if from_type == 'double' else '' %}
        {{ return('case when (' ~ sql ~ ') % 1 = 0' ~ fits ~ ' then ' ~ direct ~ ' end') }}
    {% elif target.type == 'duckdb' and (from_type == 'double' or to_type == 'double' and from_type != 'integer'
        and lakemill.decimal_size(from_type)[0] > 15) %}
        {# Through its digits, as Databricks does it: 1.005 is a hair less in binary, and must still round up. #}
        {% set careful = 'try_cast(cast(' ~ sql ~ ' as varchar) as ' ~ to_type ~ ')' %}
        {% if to_type == 'double' %}{{ return(careful) }}{% endif %}
        {{ return('case when ' ~ lakemill.far_from_a_tie(sql, lakemill.decimal_size(to_type)[1]) ~ ' then ' ~ direct ~ ' else '
            ~ careful ~ ' end') }}
    {% endif %}
    {{ return(direct) }}
{% endmacro %}


{# Rounds half away from zero, keeping the type. Null when the result does not fit it. #}
{% macro rounded(sql, type, places) -%}
    {%- if type == 'integer' -%}
        try_cast(round(cast({{ sql }} as decimal(20,0)), {{ places }}) as bigint)
    {%- elif type != 'double' -%}
        try_cast(round({{ sql }}, {{ places }}) as {{ type }})
    {%- elif target.type == 'duckdb' -%}
        case when {{ lakemill.far_from_a_tie(sql, places) }} then round({{ sql }}, {{ places }}) + 0 {# -#}
        else coalesce(cast(cast(round(try_cast(cast({{ sql }} as varchar) as decimal(38,20)), {{ places }}) as varchar) as double), {{ sql }}) end
    {%- else -%}
        round({{ sql }}, {{ places }})
    {%- endif -%}
{%- endmacro %}


{# Whether a double's binary value and its digits are sure to round alike. #}
{% macro far_from_a_tie(sql, places) -%}
    {%- set shifted = '(' ~ sql ~ ') * 1e' ~ places -%}
    abs({{ shifted }}) < 1e9 and abs({{ shifted }} - floor({{ shifted }}) - 0.5) > 1e-5
{%- endmacro %}
