{% macro adjust_expression(column, rule) %}
    {% set sql = lakemill.cell_sql(rule.sql) %}
    {% do return({'sql': sql, 'fails': rule.by_one and sql ~ ' is null and ' ~ lakemill.cell_sql(rule.by_one) ~ ' is not null'}) %}
{% endmacro %}


{% macro check_check(column, rule) -%}
    {{ lakemill.cell_sql(rule.sql) }}
{%- endmacro %}


{% macro check_required_when(column, rule) -%}
    {{ column.sql }} is not null or not ({{ lakemill.cell_sql(rule.sql) }})
{%- endmacro %}
