{% macro adjust_default(column, rule) -%}
    coalesce({{ column.sql }}, {{ lakemill.value_of_type(rule.argument, column.type, rule) }})
{%- endmacro %}


{% macro adjust_round(column, rule) %}
    {% do return({'sql': lakemill.rounded(column.sql, column.type, rule.argument or 0), 'strict': true}) %}
{% endmacro %}


{% macro adjust_clamp(column, rule) -%}
    case
    {%- for end, sign in [[rule.low, '<'], [rule.high, '>']] if end -%}
        {%- set bound = lakemill.value_of_type(end, column.type, rule) %} when {{ column.sql }} {{ sign }} {{ bound }} then {{ bound }}
    {%- endfor %} else {{ column.sql }} end
{%- endmacro %}


{% macro adjust_scale(column, rule) %}
    {% if column.type == 'double' %}
        {# Dividing by 1000 is exact where multiplying by 0.001 is not. #}
        {% set product = column.sql ~ (' / 1e' ~ rule.shift if rule.shift else ' * ' ~ rule.argument ~ 'e0') %}
        {% do return({'sql': lakemill.finite(product), 'strict': true}) %}
    {% endif %}
    {% set operand = 'try_cast(' ~ column.sql ~ ' as decimal(' ~ rule.operand | join(',') ~ '))' %}
    {% if rule.operand[0] <= 18 and rule.operand[0] + rule.factor[0] > 18 %}
        {# DuckDB keeps a product of two short decimals short, and then overflows. #}
        {% set operand = 'cast(' ~ operand ~ ' as decimal(19,' ~ rule.operand[1] ~ '))' %}
    {% endif %}
    {% set product = operand ~ ' * cast(' ~ rule.argument ~ ' as decimal(' ~ rule.factor | join(',') ~ '))' %}
    {% do return({'sql': 'try_cast(' ~ product ~ ' as ' ~ lakemill.sql_type(rule.gives) ~ ')', 'strict': true}) %}
{% endmacro %}


{% macro adjust_from_timezone(column, rule) %}
    {% do return({'sql': lakemill.time_to_time(column.sql, column.type, 'timestamptz', rule.argument), 'strict': true}) %}
{% endmacro %}


{% macro adjust_to_timezone(column, rule) %}
    {% set instant = lakemill.time_to_time(column.sql, column.type, 'timestamptz', rule.timezone) %}
    {% do return({'sql': lakemill.local_time(instant, rule.argument), 'strict': true}) %}
{% endmacro %}
