{% macro check_not_blank(column, rule) -%}
    not ({{ lakemill.is_blank(lakemill.as_text(column.sql, column.type)) }})
{%- endmacro %}


{% macro check_matches(column, rule) -%}
    {{ lakemill.regex_matches(lakemill.as_text(column.sql, column.type), lakemill.user_regex(rule.argument, rule).pattern) }}
{%- endmacro %}


{% macro check_not_matches(column, rule) -%}
    not {{ lakemill.check_matches(column, rule) }}
{%- endmacro %}


{% macro check_length(column, rule) -%}
    length({{ lakemill.as_text(column.sql, column.type) }}) between {{ rule.low }} and {{ rule.high }}
{%- endmacro %}


{% macro check_min_length(column, rule) -%}
    length({{ lakemill.as_text(column.sql, column.type) }}) >= {{ rule.argument }}
{%- endmacro %}


{% macro check_max_length(column, rule) -%}
    length({{ lakemill.as_text(column.sql, column.type) }}) <= {{ rule.argument }}
{%- endmacro %}


{% macro check_valid_json(column, rule) -%}
    {{ lakemill.is_json(lakemill.as_text(column.sql, column.type)) }}
{%- endmacro %}
