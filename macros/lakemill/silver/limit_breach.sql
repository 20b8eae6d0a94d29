{# SQL for the most of `whole` that a limit allows. With none, that is zero. #}
{% macro allowed_by(limit, whole) -%}
    {{ 0 if not limit else limit.rows if 'rows' in limit else 'cast(' ~ limit.percent ~ ' as double) * (' ~ whole ~ ') / 100 + 1e-9' }}
{%- endmacro %}


{# SQL for what is wrong when `broken` of a table's `live` rows break a rule that fails or has a limit, or else null. #}
{% macro limit_breach(flag, broken, live) -%}
    {%- set rule = '"' ~ flag.label ~ '"' ~ (', over its limit of ' ~ flag.limit.text if flag.limit else '') -%}
case when {{ broken }} > {{ lakemill.allowed_by(flag.limit, live) }} then
    cast({{ broken }} as {{ lakemill.sql_type('text') }})
    || case when {{ broken }} = 1 then ' row breaks ' else ' rows break ' end || {{ lakemill.literal(rule) }}
end
{%- endmacro %}
