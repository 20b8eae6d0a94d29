{# A number that differs when any of the columns does. It is only ever compared within one key. #}
{% macro digest_of(columns) %}
    {% set parts = [] %}
    {% for column in columns %}
        {% if target.type != 'duckdb' %}
            {# xxhash64 skips nulls, so (null, 1) would equal (1, null). #}
            {% do parts.extend([column.sql, column.sql ~ ' is null']) %}
        {% else %}
            {# DuckDB folds the halves of a wide decimal together, so -1 would equal 0. #}
            {% do parts.append(
                'cast(' ~ column.sql ~ ' as varchar)' if column.type.startswith('decimal') else column.sql
            ) %}
        {% endif %}
    {% endfor %}
    {% do return(('hash(' if target.type == 'duckdb' else 'xxhash64(') ~ (parts or ['0']) | join(', ') ~ ')') %}
{% endmacro %}


{# A list of the texts that are not null. #}
{% macro list_of(items) %}
    {% if target.type == 'duckdb' %}
        {% do return(
            'list_filter([' ~ items | join(', ') ~ '], lambda item: item is not null)' if items
            else 'cast([] as varchar[])'
        ) %}
    {% endif %}
    {% do return('filter(array(' ~ (items or ['cast(null as string)']) | join(', ') ~ '), item -> item is not null)') %}
{% endmacro %}


{% macro micros_of(instant) -%}
    {{ 'epoch_us' if target.type == 'duckdb' else 'unix_micros' }}({{ instant }})
{%- endmacro %}


{% macro instant_of(micros) -%}
    {{ 'make_timestamptz' if target.type == 'duckdb' else 'timestamp_micros' }}(cast({{ micros }} as bigint))
{%- endmacro %}


{% macro last_known(value) -%}
    {{ 'last_value(' ~ value ~ ' ignore nulls)' if target.type == 'duckdb'
        else 'last_value(' ~ value ~ ') ignore nulls' }}
{%- endmacro %}


{% macro row_id() -%}
    {{ 'row_number() over ()' if target.type == 'duckdb' else 'monotonically_increasing_id()' }}
{%- endmacro %}


{# Text that is safe after `--`. #}
{% macro sql_comment(text) -%}
    {%- set shown = modules.re.sub('[\\x00-\\x20\\x7f-\\xa0\\u2028\\u2029]+', ' ', text)[:200] | trim -%}
    {#- Spark would fill in a variable, and read on into the next line after a backslash. -#}
    -- {{ shown | replace('${', '$ {') }}{{ ' .' if shown[-1] == '\\' else '' }}
{%- endmacro %}


{# CTEs that are read twice, each time under a filter. DuckDB would store them whole, and filter afterwards. #}
{% macro inlined(ctes) %}
    {% do return(ctes | replace(' as (\n', ' as not materialized (\n') if target.type == 'duckdb' else ctes) %}
{% endmacro %}
