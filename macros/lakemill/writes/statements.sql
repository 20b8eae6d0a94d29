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
        lakemill.scratch_database(job) ~ '.' ~ lakemill.quote_name(purpose ~ '_' ~ job.domain ~ '__' ~ job.name) if target.type == 'duckdb'
        else lakemill.relation_in(job.domain ~ '_bronze', '_' ~ purpose ~ '_' ~ job.name)
    ) %}
{% endmacro %}


{# One for each thread: DuckDB fails one of two that attach the same name at once. #}
{% macro scratch_database(job) %}
    {% do return(job.setdefault('scratch', 'lakemill_scratch_' ~ local_md5(thread_id | string)[:8])) %}
{% endmacro %}


{% macro fill_work_table(job, relation, query) %}
    {% do job.leftovers.append('drop table if exists ' ~ relation) %}
    {% set attach = "attach if not exists ':memory:' as " ~ lakemill.scratch_database(job) ~ ';\n' if target.type == 'duckdb' else '' %}
    {% do return(attach ~ lakemill.replace_table(relation, query)) %}
{% endmacro %}


{# `names` and `types` are needed for a table whose rows will be replaced by their `_row`. #}
{% macro replace_table(relation, query, names=[], types=[]) %}
    {% do return('create or replace table ' ~ relation ~ ('' if target.type == 'duckdb' else lakemill.delta_storage(names, types)) ~ ' as\n' ~ query) %}
{% endmacro %}


{#
    Delta needs column mapping for names with spaces or punctuation, and a feature for zoneless times. Every table gets
    both, so that replacing one never depends on which columns it had before.
#}
{% macro delta_storage(names, types) %}
    {% set properties = ["'delta.columnMapping.mode' = 'name'", "'delta.feature.timestampNtz' = 'supported'"] %}
    {% set is_merged = '_row' in names or lakemill.quote_name('_row') in names %}
    {% do properties.append("'delta.autoOptimize.autoCompact' = 'true'") if is_merged %}
    {# By default only the first 32 columns have the statistics by which files are skipped, and `_row` comes late. #}
    {% if is_merged and names | length > 32 %}
        {% set measured = [] %}
        {% for name, type in types if modules.re.match('^[a-z][a-z0-9_]*$', name)
            and type.split('(')[0] in ['text', 'integer', 'decimal', 'double', 'date', 'timestamp', 'timestamptz'] %}
            {% do measured.append('`' ~ name ~ '`') %}
        {% endfor %}
        {% do properties.append("'delta.dataSkippingStatsColumns' = '" ~ (measured[:31] + ['_row']) | join(',') ~ "'") %}
    {% endif %}
    {% do return(' using delta' ~ (' cluster by (_row)' if is_merged else '') ~ ' tblproperties (' ~ properties | join(', ') ~ ')') %}
{% endmacro %}


{# Replacing a view on Databricks drops its grants. So there it is altered, and only when its query or its types change. #}
{% macro view_statements(plan) %}
    {% do plan.update({'view': local_md5(plan.mart | replace('\r', '') ~ plan.types | map('last') | join(' '))}) %}
    {% if target.type == 'duckdb' or plan.existing != 'view' %}
        {% do return(['create or replace view ' ~ plan.relation ~ ' as\n' ~ plan.mart]) %}
    {% endif %}
    {% do plan.update({'keeps_view': plan.view == plan.state.built.get('view') and not flags.FULL_REFRESH}) %}
    {% do return([] if plan.keeps_view else ['alter view ' ~ plan.relation ~ ' as\n' ~ plan.mart]) %}
{% endmacro %}


{# Remove the rows whose `_row` is in `stale`, and add those of `query`, with no moment between the two. #}
{% macro replace_rows(plan, relation, stale, query, names, only='') %}
    {% if target.type == 'duckdb' %}
        {% do return([
            'delete from ' ~ relation ~ ' as old where _row in (select _row from ' ~ stale ~ ')'
            ~ (' and ' ~ only if only),
            'insert into ' ~ relation ~ ' (' ~ names | join(', ') ~ ')\n' ~ query
        ]) %}
    {% endif %}
    {% if plan.get('ids') == [] %}{% do return([]) %}{% endif %}
    {% set statement %}
merge into {{ relation }} as old
using (
    {{ plan.steps or '' }}select stale._row as _stale, fresh.* from {{ stale }} as stale
    left join (select * from ({{ query }}) as shape limit 0) as fresh on true
    union all
    select cast(null as bigint) as _stale, fresh.* from ({{ query }}) as fresh
) as new
on old._row = new._stale and {{ lakemill.maybe_touched(plan, 'old._row') }}{{ ' and ' ~ only if only else '' }}
when matched then delete
when not matched and new._stale is null then insert ({{ names | join(', ') }}) values (new.{{ names | join(', new.') }})
    {% endset %}
    {% do return([statement]) %}
{% endmacro %}


{# `notes` maps a column to its description, and '' to the table's. #}
{% macro comment_statements(relation, kind, notes) %}
    {% set statements, together = [], [] %}
    {% for name, note in notes.items() if name and kind == 'table' and target.type != 'duckdb' %}
        {% do together.append(lakemill.quote_name(name) ~ ' comment ' ~ lakemill.literal(note)) %}
    {% endfor %}
    {% do statements.append('alter table ' ~ relation ~ ' alter column ' ~ together | join(',\n    ')) if together %}
    {% for name, note in notes.items() if not (name and together) %}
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
    {% set before = {} if job.is_rebuild and not job.keeps_view else job.state.built.get('notes', {}) %}
    {% set changed = {} %}
    {% for name in (job.notes | list + before | list) | sort if job.notes.get(name) != before.get(name) %}
        {% do changed.update({name: job.notes.get(name, '')}) %}
    {% endfor %}
    {% do return(changed) %}
{% endmacro %}
