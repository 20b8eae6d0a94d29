{#
    On Databricks a scratch table costs two statements and two changes of the catalog. So a change of few rows has none:
    one query lists the rows, and the statements that follow evaluate just those again, in the CTEs `plan.steps`.

    Spark plans a CTE once for each time that it is read, and the timeline reads its input some twenty times. So that
    input is given as literals. Query history keeps those, so keys and values are replaced by their ranks.

    Returns {judged, timeline}, or none for a change that needs scratch tables.
#}
{% macro small_change(plan) %}
    {% if target.type == 'duckdb' or plan.since is none or plan.state.large > plan.since %}{% do return(none) %}{% endif %}
    {% set has_timeline = plan.key_columns or plan.set_flags %}
    {% set facts = lakemill.timeline_facts(plan) if has_timeline else [['_key', '0'], ['_row', '_row']] %}
    {% set rows = run_query(lakemill.listing_query(plan, facts, has_timeline)).rows %}
    {% if rows | length > lakemill.few_rows() %}{% do return(none) %}{% endif %}

    {% set ids, by_key, contested = [], {}, [] %}
    {% for row in rows %}
        {% set cells = [] %}
        {% for cell in row %}{% do cells.append('null' if cell is none else cell | int) %}{% endfor %}
        {% do ids.append(cells[1]) %}
        {% do by_key.setdefault(cells[0], []).append(cells) if has_timeline and cells[0] != 'null' %}
    {% endfor %}
    {# The third is `_gone_load`. #}
    {% for of_key in by_key.values() if of_key | length > 1 or of_key[0][2] != 'null' or plan.set_flags %}
        {% for cells in of_key %}{% do contested.append('(' ~ cells | join(', ') ~ ')') %}{% endfor %}
    {% endfor %}

    {% do plan.update({'ids': ids | sort}) %}
    {% set steps = ['_judged as (\n' ~ lakemill.judged_query(plan, plan.state.load, ids=plan.ids) ~ '\n)'] %}
    {% do steps.append('_timeline as (\n' ~ lakemill.timeline_query(plan, lakemill.listed(facts, contested), none) ~ '\n)') if contested %}
    {% do plan.update({'steps': 'with ' ~ steps | join(',\n') ~ '\n'}) %}
    {% do return({'judged': '_judged', 'timeline': '_timeline' if contested else none}) %}
{% endmacro %}


{# A relation of the `_row` that a query gives: a list if they are few, else a scratch table. #}
{% macro stale_rows(plan, query) %}
    {% set rows = none if target.type == 'duckdb' else run_query(query ~ '\nlimit ' ~ (lakemill.few_rows() + 1)).rows %}
    {% if rows is none or rows | length > lakemill.few_rows() %}
        {% set stale = lakemill.work_table(plan, 'stale') %}
        {% do run_query(lakemill.fill_work_table(plan, stale, query)) %}
        {% do return(stale) %}
    {% endif %}
    {% do plan.update({'ids': rows | map('first') | map('int') | unique | sort}) %}
    {% do return('(select cast(id as bigint) as _row from (values (' ~ plan.ids | join('), (') ~ ')) as listed (id))') %}
{% endmacro %}


{% macro few_rows() %}
    {% do return(1000) %}
{% endmacro %}


{# Each fact of the plan's rows as a whole number, for one more row than a small change has. #}
{% macro listing_query(plan, facts, has_timeline) -%}
select
    {%- for name, _ in facts %}
    {{ lakemill.micros_of(name) if name in ['_loaded_at', '_gone_at']
        else 'cast(' ~ name ~ ' as int)' if name.startswith('_is_')
        else name if name in ['_key', '_row', '_load', '_gone_load', '_time']
        else 'case when ' ~ name ~ ' is not null then dense_rank() over (order by ' ~ name ~ ') end' }} as fact_{{ loop.index }}{{ '' if loop.last else ',' }}
    {%- endfor %}
from (
    select
        {%- for name, sql in facts %}
        {{ sql }} as {{ name }}{{ '' if loop.last else ',' }}
        {%- endfor %}
    from (
        select *{% if has_timeline %}, case when _has_key then min(_row) over (partition by _has_key, {{ plan.key | join(', ') }}) end as _key{% endif %}
        from (select * from ({{ plan.query }}) as judged limit {{ lakemill.few_rows() + 1 }}) as few
    ) as keyed
) as facts
{%- endmacro %}


{% macro listed(facts, rows) -%}
(
    select
        {%- for name, _ in facts %}
        {{ lakemill.instant_of(name) if name in ['_loaded_at', '_gone_at']
            else 'cast(' ~ name ~ (' as boolean)' if name.startswith('_is_') else ' as bigint)') }} as {{ name }}{{ '' if loop.last else ',' }}
        {%- endfor %}
    from (values
        {{ rows | join(',\n        ') }}
    ) as given ({{ facts | map('first') | join(', ') }})
) as listed
{%- endmacro %}


{#
    A condition for these sorted ids, by which Delta can skip files. For a list it would look only at the least and the
    greatest, so they are also given as up to 32 ranges, split at the widest gaps.
#}
{% macro among_rows(column, ids) %}
    {% if not ids %}{% do return('false') %}{% endif %}
    {% set gaps, starts, ends, ranges = [], [ids[0]], [], [] %}
    {% for id in ids[1:] %}{% do gaps.append(id - ids[loop.index0]) %}{% endfor %}
    {% set bridged = ((gaps | sort(reverse=true))[31:] or [1])[0] %}
    {% for gap in gaps %}
        {% do ends.append(ids[loop.index0]) if gap > bridged %}
        {% do starts.append(ids[loop.index]) if gap > bridged %}
    {% endfor %}
    {% do ends.append(ids[-1]) %}
    {% for start in starts %}{% do ranges.append(column ~ ' between ' ~ start ~ ' and ' ~ ends[loop.index0]) %}{% endfor %}
    {% do return('(' ~ ranges | join(' or ') ~ ')' ~ (' and ' ~ column ~ ' in (' ~ ids | join(', ') ~ ')' if bridged > 1 else '')) %}
{% endmacro %}


{# A condition that holds for every row that the build touches, and lets Delta skip files. #}
{% macro maybe_touched(plan, column) %}
    {% do return(
        lakemill.among_rows(column, plan.ids) if 'ids' in plan else column ~ ' >= ' ~ plan.first_row if 'first_row' in plan else 'true'
    ) %}
{% endmacro %}
