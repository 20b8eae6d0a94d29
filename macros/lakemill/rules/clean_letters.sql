{% macro clean_upper(column, rule) -%}
    {{ lakemill.upper_case(column.sql) }}
{%- endmacro %}


{% macro clean_lower(column, rule) -%}
    {{ lakemill.lower_case(column.sql) }}
{%- endmacro %}


{% macro clean_title_case(column, rule) -%}
    {{ lakemill.title_case(column.sql) }}
{%- endmacro %}


{% macro clean_strip_accents(column, rule) -%}
    {{ lakemill.without_accents(column.sql) }}
{%- endmacro %}


{% macro clean_digits_only(column, rule) -%}
    {{ lakemill.regex_substitute(column.sql, '[^0-9]+', '') }}
{%- endmacro %}
