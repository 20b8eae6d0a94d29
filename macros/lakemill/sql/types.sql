{% macro sql_type(type) %}
    {% do return((
        {'text': 'varchar', 'json': 'varchar', 'integer': 'bigint', 'binary': 'blob', 'list': 'varchar[]'}
        if target.type == 'duckdb' else {
            'text': 'string', 'json': 'string', 'integer': 'bigint', 'list': 'array<string>',
            'timestamp': 'timestamp_ntz', 'timestamptz': 'timestamp',
        }
    ).get(type, type)) %}
{% endmacro %}


{% macro null_of(type) -%}
    cast(null as {{ lakemill.sql_type(type) }})
{%- endmacro %}


{% macro decimal_size(type) %}
    {% do return(type[8:-1].split(',') | map('int') | list) %}
{% endmacro %}
