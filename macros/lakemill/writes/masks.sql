{#
    Databricks keeps a column's mask when its table is replaced, and casts each value to the type that the mask takes.
    So where a type has changed, lakemill's mask gives way to one that only the builder sees through, before any model
    reads the table. Applying the access seed then lets its readers in again.
#}
{% macro remask_statements(plan) %}
    {% set before, retyped, statements = dict(plan.state.built.get('types', [])), {}, [] %}
    {% for name, type in plan.types if before.get(name, type) != type %}{% do retyped.update({name: lakemill.sql_type(type)}) %}{% endfor %}
    {% if target.type == 'duckdb' or not retyped or plan.existing != 'table' %}{% do return([]) %}{% endif %}
    {% set query %}
select lower(column_name), mask_name, current_user() from system.information_schema.column_masks
where table_catalog = {{ lakemill.literal(this.database | lower) }} and table_schema = {{ lakemill.literal(this.schema | lower) }}
    and table_name = {{ lakemill.literal(this.identifier | lower) }}
    {% endset %}
    {% for row in run_query(query).rows if row[0] in retyped and 'lakemill_mask_' in row[1] %}
        {% set definition = '(cell ' ~ retyped[row[0]] ~ ') returns ' ~ retyped[row[0]]
            ~ ' return case when current_user() = ' ~ lakemill.literal(row[2]) ~ ' then cell end' %}
        {% set function = lakemill.relation_in('ops', 'lakemill_mask_' ~ local_md5(definition)) %}
        {% do statements.extend([
            'create function if not exists ' ~ function ~ definition,
            'alter table ' ~ plan.relation ~ ' alter column ' ~ lakemill.quote_name(row[0]) ~ ' set mask ' ~ function,
        ]) %}
    {% endfor %}
    {% do return(statements) %}
{% endmacro %}
