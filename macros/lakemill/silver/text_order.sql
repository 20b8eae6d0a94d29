{#
    The value by which a column orders changes. Loose text that is an ISO time goes by its instant. Digits are padded
    and not converted, so that hexadecimal log positions keep their order too.
#}
{% macro sortable(sql, column, plan) %}
    {% if not column.is_loose %}{% do return(sql) %}{% endif %}
    {% set whole = lakemill.regex_group(sql, '^\\s*([0-9A-Fa-f]{1,40})(?:\\.\\d*)?\\s*\\z') %}
    {% set fraction = lakemill.regex_group(sql, '(\\.\\d*[1-9])') %}
    {% set instant = lakemill.convert(sql, 'text', 'timestamptz', none, plan.timezone) | trim %}
    {% do return(
        'case when ' ~ whole ~ " <> '' then lpad(" ~ whole ~ ", 40, '0') || " ~ fraction
        ~ ' else coalesce(' ~ lakemill.as_text('(' ~ instant ~ ')', 'timestamptz') | trim ~ ', ' ~ sql ~ ') end'
    ) %}
{% endmacro %}


{# Whether loose text has no order that can be told without a format: 3/4/2026, 3 Apr 2026, Apr 3, 2026/4/3, -5. #}
{% macro defies_order(sql) %}
    {% do return(lakemill.regex_contains(sql, '^\\s*(?:' ~ [
        '\\d{1,2}[./-]\\d{1,2}[./-]\\d{2}(?:\\d{2})?(?:[ T,]|\\z)',
        '\\d{4}[./-](?:\\d[./-]\\d|\\d{2}[./-]\\d(?:[ T]|\\z))',
        '(?:[A-Za-z]{3,9},? )?\\d{1,2}[ -][A-Za-z]{3,9}[ ,-]+\\d{2}',
        '(?:[A-Za-z]{3,9},? ){1,2}\\d{1,2},? \\d',
        '-\\d+(?:\\.\\d*)?\\s*\\z',
    ] | join('|') ~ ')')) %}
{% endmacro %}
