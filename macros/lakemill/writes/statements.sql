{% macro relation_in(schema_name, name) %}
    {% do return(lakemill.quote_name(this.database) ~ '.' ~ lakemill.quote_name(schema_name) ~ '.' ~ lakemill.quote_name(name)) %}
{% endmacro %}


{# The first row of a query, by column name. #}
{% macro fetch_row(query) %}
    {% set result, row = run_query(query), {} %}
    {% for name in result.column_names %}{% do row.update({name | lower: result.rows[0][loop.index0]}) %}{% endfor %}
    {% do return(row) %}
{% endmacro %}


{# A query that gives these pairs of name and type as its columns. #}
{% macro no_rows(columns) %}
    {% set lines = [] %}
    {% for name, type in columns %}{% do lines.append(lakemill.null_of(type) ~ ' as ' ~ lakemill.quote_name(name)) %}{% endfor %}
    {% do return('select\n    ' ~ lines | join(',\n    ') ~ '\nlimit 0') %}
{% endmacro %}


{#
    All or nothing on DuckDB. Databricks runs them one by one, so their order must make a repeat harmless.
    The statements of `after` only clean up.
#}
{% macro run_together(statements, after=[]) %}
    {% if target.type == 'duckdb' %}
        {% do run_query((['begin'] + statements + ['commit'] + after) | join(';\n')) %}
    {% else %}
        {% for statement in statements + after %}{% do run_query(statement) %}{% endfor %}
    {% endif %}
{% endmacro %}


{#
    A scratch table for one build. On DuckDB it is in memory, but not temporary: dbt 2 opens a connection for each
    statement. On Databricks it is beside bronze, since it holds values that are as raw.
#}
{% macro work_table(job, purpose) %}
    {% do return(
        'lakemill_scratch.' ~ lakemill.quote_name(purpose ~ '_' ~ job.domain ~ '__' ~ job.name) if target.type == 'duckdb'
        else lakemill.relation_in(job.domain ~ '_bronze', '_' ~ purpose ~ '_' ~ job.name)
    ) %}
{% endmacro %}


{% macro fill_work_table(job, relation, query) %}
    {% do job.leftovers.append('drop table if exists ' ~ relation) %}
    {% set attach = "attach if not exists ':memory:' as lakemill_scratch;\n" if target.type == 'duckdb' else '' %}
    {% do return(attach ~ lakemill.replace_table(relation, query)) %}
{% endmacro %}


{% macro replace_table(relation, query) %}
    {#
        Delta needs column mapping for names with spaces or punctuation, and a feature for zoneless times. Every table
        gets both, so that replacing one never depends on which columns it had before.
    #}
    {% set storage = '' if target.type == 'duckdb'
        else " using delta tblproperties ('delta.columnMapping.mode' = 'name', 'delta.feature.timestampNtz' = 'supported')" %}
    {% do return('create or replace table ' ~ relation ~ storage ~ ' as\n' ~ query) %}
{% endmacro %}


{# Remove the rows whose `_row` is in `stale`, and add those of `query`, with no moment between the two. #}
{% macro replace_rows(relation, stale, query, names, only='') %}
    {% if target.type == 'duckdb' %}
        {% do return([
            'delete from ' ~ relation ~ ' as old where _row in (select _row from ' ~ stale ~ ')'
            ~ (' and ' ~ only if only),
            'insert into ' ~ relation ~ ' (' ~ names | join(', ') ~ ')\n' ~ query
        ]) %}
    {% endif %}
    {% set statement %}
merge into {{ relation }} as old
using (
    select stale._row as _stale, fresh.* from {{ stale }} as stale
    left join (select * from ({{ query }}) as shape limit 0) as fresh on true
    union all
    select cast(null as bigint) as _stale, fresh.* from ({{ query }}) as fresh
) as new
on old._row = new._stale{{ ' and ' ~ only if only }}
when matched then delete
when not matched and new._stale is null then insert ({{ names | join(', ') }}) values (new.{{ names | join(', new.') }})
    {% endset %}
    {% do return([statement]) %}
{% endmacro %}


{# `notes` maps a column to its description, and '' to the table's. #}
{% macro comment_statements(relation, kind, notes) %}
    {% set statements = [] %}
    {% for name, note in notes.items() %}
        {% set subject = 'column ' ~ relation ~ '.' ~ lakemill.quote_name(name) if name
            else (kind if target.type == 'duckdb' else 'table') ~ ' ' ~ relation %}
        {# DuckDB takes a plain string here, and `literal` may give an expression. #}
        {% set text = "'" ~ note.replace("'", "''") ~ "'" if target.type == 'duckdb' else lakemill.literal(note) %}
        {% do statements.append('comment on ' ~ subject ~ ' is ' ~ (text if note else 'null')) %}
    {% endfor %}
    {% do return(statements) %}
{% endmacro %}


{# The descriptions that differ from those last written. A new table has none. #}
{% macro changed_notes(job) %}
    {% set before = {} if job.is_rebuild else job.state.built.get('notes', {}) %}
    {% set changed = {} %}
    {% for name in (job.notes | list + before | list) | sort if job.notes.get(name) != before.get(name) %}
        {% do changed.update({name: job.notes.get(name, '')}) %}
    {% endfor %}
    {% do return(changed) %}
{% endmacro %}
