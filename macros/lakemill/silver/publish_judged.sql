{#
    Runs a plan's `query` of judged rows and publishes the result, or stops and leaves the table as it was. Quarantine
    is written first and the record last, so a repeat after a crash does no harm. Returns a line for the log.
#}
{% macro publish_judged(plan, joins={'rules': [], 'notices': []}) %}
    {% set small = lakemill.small_change(plan) %}
    {% set judged = small.judged if small else lakemill.work_table(plan, 'judged') %}
    {% set timeline = small.timeline if small else lakemill.judge_rows(plan, judged) %}
    {% set outcomes_sql, published = lakemill.outcomes(plan, judged, timeline), lakemill.published_rows(plan, judged, timeline) %}
    {% set found = lakemill.count_build(plan, judged, outcomes_sql, published) %}
    {% set rules, message = found.rules + joins.rules, found.breaches | join('; ') or found.hold %}

    {# These builds cannot be repeated from where the last one ended, so one that stops half way forces a rebuild. #}
    {% set kept = dict(plan.state.built, fingerprint=none) if plan.is_rebuild or plan.reads else plan.state.built %}
    {% set writes_once = small and not (found.alters_quarantine or (plan.watched_flags and found.alters_violations)) %}
    {% do lakemill.note_start(plan, dict(kept, is_writing=not message)) if not (kept.fingerprint or writes_once) %}

    {% set quarantine = lakemill.relation_in(plan.domain ~ '_quarantine', plan.name) %}
    {% set stale = '(select _row from ' ~ outcomes_sql ~ " where _outcome <> 'quarantined'"
        ~ ('' if found.from_load is none else ' or _load >= ' ~ found.from_load) ~ ')' %}
    {% set statements = lakemill.write_rows(plan, quarantine, stale, lakemill.quarantined_rows(plan, outcomes_sql, found.from_load), [])
        if found.alters_quarantine else [] %}
    {% if message %}
        {% do lakemill.commit_build(plan, statements, 'failed' if found.breaches else 'held', kept, found.counts, rules, message) %}
        {% do lakemill.stop_build(plan, message ~ '. Rows that were set aside are in ' ~ plan.domain ~ '_quarantine.' ~ plan.name ~ '. '
            ~ ('Mend them at the source, or change the rule.' if found.breaches and not plan.counts
            else 'If the change is real, run once with --accept-change.')) %}
    {% endif %}

    {% set notices = (found.notices + joins.notices) | join('; ') %}
    {% do lakemill.commit_build(
        plan,
        statements + (lakemill.violation_statements(plan, judged, outcomes_sql) if found.alters_violations else []) + lakemill.make_room(plan, 'table')
            + lakemill.write_rows(plan, plan.relation, judged, published, plan.types) + lakemill.remask_statements(plan)
            + lakemill.comment_statements(plan.relation, 'table', lakemill.changed_notes(plan)),
        'built', lakemill.next_state(plan), found.counts, rules, notices
    ) %}
    {% do return(
        plan.reason ~ ': ' ~ found.counts.rows_read | int ~ ' read, ' ~ found.counts.quarantined | int ~ ' quarantined'
        ~ ('; ' ~ notices if notices else '')
    ) %}
{% endmacro %}


{# Fills the work tables. Returns the timeline's name, or none when every key has just one row. #}
{% macro judge_rows(plan, judged) %}
    {% set fill = lakemill.fill_work_table(plan, judged, plan.query) %}
    {% set contested = lakemill.contested_keys(plan, judged) if plan.key_columns or plan.set_flags else none %}
    {% if contested and target.type == 'duckdb' %}
        {# Asking costs little here, and planning the timeline is most of a small table's time. #}
        {% set keys = lakemill.work_table(plan, 'contested') %}
        {% set count = 'select count(*) as n from ' ~ keys %}
        {% set contested = 'select * from ' ~ keys if lakemill.fetch_row([fill, lakemill.fill_work_table(plan, keys, contested), count] | join(';\n')).n else none %}
    {% else %}
        {% do run_query(fill) %}
    {% endif %}
    {% if not contested %}{% do return(none) %}{% endif %}
    {% set timeline = lakemill.work_table(plan, 'timeline') %}
    {% do run_query(lakemill.fill_work_table(plan, timeline, lakemill.timeline_query(plan, judged, contested))) %}
    {% do return(timeline) %}
{% endmacro %}


{% macro write_rows(plan, relation, stale, rows, types) %}
    {% do return(
        [lakemill.replace_table(relation, rows.query, rows.names, types)] if plan.is_rebuild
        else lakemill.replace_rows(plan, relation, stale, rows.query, rows.names)
    ) %}
{% endmacro %}
