{# Regular expressions. Patterns here are in the syntax that RE2 (DuckDB) and Java (Databricks) read alike:
   `\z` for the end, and no `.`. A seed's pattern is respelled for each engine in the plan. #}

{% macro user_regex(text, rule) %}
    {% do lakemill.refuse(rule, 'give the cell that holds a pattern the kind "regex" in the catalogue.') if not rule.regex %}
    {{ return({'pattern': lakemill.cell_sql(rule.regex), 'groups': rule.regex.groups}) }}
{% endmacro %}


{% macro regex_literal(pattern) %}
    {% if modules.re.search('[^ -&(-~]|[{$]\\{|\\{[%#]|%[(s]', pattern) %}
        {{ return(lakemill.literal(pattern)) }}
    {% endif %}
    {{ return(("'" if target.type == 'duckdb' else "r'") ~ pattern ~ "'") }}
{% endmacro %}


{% macro regex_matches(sql, pattern) -%}
    {%- if target.type == 'duckdb' -%}
        regexp_full_match({{ sql }}, {{ lakemill.regex_literal(pattern) }})
    {%- else -%}
        regexp_like({{ sql }}, {{ lakemill.regex_literal('^(?:' ~ pattern ~ ')\\z') }})
    {%- endif -%}
{%- endmacro %}


{% macro regex_contains(sql, pattern) -%}
    {{ 'regexp_matches' if target.type == 'duckdb' else 'regexp_like' }}({{ sql }}, {{ lakemill.regex_literal(pattern) }})
{%- endmacro %}


{# A group of the first match, or empty text when there is none. #}
{% macro regex_group(sql, pattern, group=1) -%}
    regexp_extract({{ sql }}, {{ lakemill.regex_literal(pattern) }}, {{ group }})
{%- endmacro %}


{# Replaces every match. `replacement` is a text, or a list of texts and group numbers. #}
{% macro regex_substitute(sql, pattern, replacement) %}
    {% set duck = target.type == 'duckdb' %}
    {% set written = [] %}
    {% for part in ([replacement] if replacement is string else replacement) %}
        {% if part is not string %}
            {% do written.append(('\\' if duck else '$') ~ part) %}
        {% elif duck %}
            {% do written.append(part.replace('\\', '\\\\')) %}
        {% else %}
            {# Java would read a digit after a group's number as more of that number. #}
            {% set guard = '\\' if not loop.first and part[:1].isdigit() else '' %}
            {% do written.append(guard ~ part.replace('\\', '\\\\').replace('$', '\\$')) %}
        {% endif %}
    {% endfor %}
    {{ return('regexp_replace(' ~ sql ~ ', ' ~ lakemill.regex_literal(pattern) ~ ', ' ~ lakemill.literal(written | join)
        ~ (", 'g')" if duck else ')')) }}
{% endmacro %}


{# Every kind of space: ASCII's, Unicode's separators, and the two of no width. #}
{% macro space_class() -%}
    [\s\pZ\x0b\x85\x{200b}\x{feff}]
{%- endmacro %}
