{% macro clean_trim(column, rule) -%}
    {{ lakemill.trimmed(column.sql) }}
{%- endmacro %}


{% macro clean_collapse_spaces(column, rule) -%}
    trim({{ lakemill.regex_substitute(column.sql, lakemill.space_class() ~ '+', ' ') }})
{%- endmacro %}


{% macro clean_blank_to_null(column, rule) -%}
    case when not ({{ lakemill.is_blank(column.sql) }}) then {{ column.sql }} end
{%- endmacro %}


{% macro clean_pad_left(column, rule) -%}
    {{ lakemill.padded('lpad', column, rule, '0') }}
{%- endmacro %}


{% macro clean_pad_right(column, rule) -%}
    {{ lakemill.padded('rpad', column, rule, ' ') }}
{%- endmacro %}


{# The engines' own padding cuts a longer text short, and would make a code out of an empty cell. #}
{% macro padded(function, column, rule, filler) -%}
    case when length({{ column.sql }}) <= {{ rule.argument }} and not ({{ lakemill.is_blank(column.sql) }}) {# -#}
    then {{ function }}({{ column.sql }}, {{ rule.argument }}, {{ lakemill.literal(rule.value or filler) }}) else {{ column.sql }} end
{%- endmacro %}
