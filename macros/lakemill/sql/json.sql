{# The value at a path of keys and indexes, as text. Null when it is absent, or the text is not JSON. #}
{% macro json_at(sql, path) %}
    {% set duck = target.type == 'duckdb' %}
    {% set steps = ['$'] %}
    {% for step in path %}
        {% do steps.append('[' ~ step ~ ']' if step is number else '."' ~ step ~ '"' if duck else "['" ~ step ~ "']") %}
    {% endfor %}
    {% if duck %}
        {{ return('try(json_extract_string(' ~ sql ~ ', ' ~ lakemill.literal(steps | join) ~ '))') }}
    {% endif %}
    {# Databricks takes single quotes, gives a null in an array as a word, and writes 12345678.5 as 1.23456785E7. #}
    {% set found = 'get_json_object(' ~ sql ~ ', ' ~ lakemill.literal(steps | join) ~ ')' %}
    {% set unquoted = 'not contains(' ~ sql ~ ", '\"' || " ~ found ~ " || '\"')" %}
    {{ return('case when ' ~ lakemill.has_single_quoted_text(sql) ~ ' then null'
        ~ (' when ' ~ found ~ " = 'null' and " ~ unquoted ~ ' then null' if path and path[-1] is number else '')
        ~ ' when ' ~ lakemill.regex_matches(found, '-?\\d\\.\\d+E-?\\d+') ~ ' and ' ~ unquoted
        ~ ' then case when ' ~ lakemill.regex_contains(found, 'E(?:-[4-6]|1?\\d|20)\\z')
        ~ ' then format_number(cast(' ~ found ~ " as double), '0.0#####################')"
        ~ ' else lower(replace(' ~ found ~ ", '.0E', 'E')) end else " ~ found ~ ' end') }}
{% endmacro %}


{% macro has_single_quoted_text(sql) %}
    {% set outside = lakemill.regex_substitute(lakemill.regex_substitute(sql, '\\\\[\\\\"]', ''), '"[^"]*"', '') %}
    {{ return('contains(' ~ sql ~ ", '\\'') and contains(" ~ outside ~ ", '\\'')") }}
{% endmacro %}


{% macro is_json(sql) %}
    {% if target.type != 'duckdb' %}
        {# Its parsers stop at the end of the first value, so make them read on. #}
        {{ return('case when ' ~ lakemill.has_single_quoted_text(sql) ~ ' then false when ' ~ sql ~ ' is not null'
            ~ " then coalesce(json_array_length('[' || " ~ sql ~ " || ',0]') = 2, false) end") }}
    {% endif %}
    {# DuckDB also takes NaN, Infinity and a trailing comma, so look for those outside strings. #}
    {% set lenient = '(?i),\\s*[]}]|nan|inf' %}
    {{ return('case when ' ~ lakemill.regex_contains(sql, lenient) ~ ' and '
        ~ lakemill.regex_contains(lakemill.regex_substitute(sql, '"(?:[^"\\\\]|\\\\.)*"', '0'), lenient)
        ~ ' then false else json_valid(' ~ sql ~ ') end') }}
{% endmacro %}


{# Text that opens an object or an array, and is not JSON. #}
{% macro is_broken_json(sql) %}
    {{ return('(' ~ lakemill.regex_contains(sql, '^\\s*[\\[{]') ~ ' and not (' ~ lakemill.is_json(sql) ~ '))') }}
{% endmacro %}
