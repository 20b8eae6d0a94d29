{% macro clean_null_if(column, rule) -%}
    case when {{ column.sql }} not in ({{ lakemill.literal_list(rule, 'text') }}) then {{ column.sql }} end
{%- endmacro %}


{% macro clean_replace(column, rule) -%}
    replace({{ column.sql }}, {{ lakemill.literal(rule.argument) }}, {{ lakemill.literal(rule.value) }})
{%- endmacro %}


{% macro clean_map(column, rule) -%}
    case when {{ column.sql }} in ({{ lakemill.literal_list(rule, 'text') }}) then {{ lakemill.literal(rule.value) }} else {{ column.sql }} end
{%- endmacro %}


{% macro clean_regex_replace(column, rule) -%}
    {{ lakemill.regex_substitute(column.sql, lakemill.user_regex(rule.argument, rule).pattern, rule.replacement or []) }}
{%- endmacro %}
