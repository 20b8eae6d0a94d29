{# A fixed number of stars hides the length too. A value too short to hide half of is hidden whole. #}
{% macro hide_mask(column, rule) -%}
    case {% if rule.argument %}when length({{ column.sql }}) >= {{ 2 * rule.argument }} then '****' || right({{ column.sql }}, {{ rule.argument }}) {% endif -%}
    when {{ column.sql }} is not null then '****' end
{%- endmacro %}


{% macro hide_hash(column, rule) -%}
    {{ lakemill.keyed_hash(column.sql) }}
{%- endmacro %}
