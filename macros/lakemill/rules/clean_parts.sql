{# Rules that keep a part of the text. A text that lacks the part is quarantined; a blank one is null. #}

{% macro clean_regex_extract(column, rule) %}
    {% set regex = lakemill.user_regex(rule.argument, rule) %}
    {% do return({
        'sql': 'case when ' ~ lakemill.regex_contains(column.sql, regex.pattern)
            ~ ' then ' ~ lakemill.regex_group(column.sql, regex.pattern, 1 if regex.groups else 0) ~ ' end',
        'strict': true,
    }) %}
{% endmacro %}


{% macro clean_substring(column, rule) -%}
    substring({{ column.sql }}, {{ rule.argument }}{{ ', ' ~ rule.value if rule.value else '' }})
{%- endmacro %}


{% macro clean_split(column, rule) %}
    {% set separator = lakemill.literal(rule.argument) %}
    {% set removed = 'length(' ~ column.sql ~ ') - length(replace(' ~ column.sql ~ ', ' ~ separator ~ ", ''))" %}
    {% do return({
        'sql': 'case when ' ~ removed ~ ' >= ' ~ ((rule.value | abs - 1) * (rule.argument | length))
            ~ ' then split_part(' ~ column.sql ~ ', ' ~ separator ~ ', ' ~ rule.value ~ ') end',
        'strict': true,
    }) %}
{% endmacro %}


{% macro clean_json_path(column, rule) %}
    {% set found = lakemill.json_at(column.sql, rule.path or []) %}
    {% do return({'sql': found, 'fails': found ~ ' is null and ' ~ lakemill.is_broken_json(column.sql)}) %}
{% endmacro %}
