{#
    What a build did with the changes that it read, and how the whole table would stand against its `fail` rules and
    limits: {counts, rules, breaches, hold, ...}. Keys that the build did not touch count through ops.violations.
#}
{% macro count_build(plan, judged, outcomes_sql, published) %}
    {% set since = plan.since %}
    {% set is_new, is_retracted = '_load > ' ~ (since or 0), '_gone_load > ' ~ (since or 0) %}
    {% set conditions = [
        ['seen', is_new], ['retracted', is_retracted], ['removed', is_retracted ~ ' and _is_key_gone'],
        ['live', '_is_latest'], ['conflicts', is_new ~ ' and _is_conflict and not _is_copy'],
        ['released', 'false' if since is none else "_held_row is not null and _outcome <> 'quarantined'"],
    ] %}
    {% for outcome in ['applied', 'quarantined', 'dropped', 'duplicate', 'superseded'] %}
        {% do conditions.append([outcome, is_new ~ " and _outcome = '" ~ outcome ~ "'"]) %}
    {% endfor %}
    {% for flag in plan.flags %}{% do conditions.append(['new' ~ flag.sql, is_new ~ ' and ' ~ flag.sql]) %}{% endfor %}
    {% for flag in plan.limited_flags %}{% do conditions.append(['now' ~ flag.sql, '_is_latest and ' ~ flag.sql]) %}{% endfor %}
    {% for name in plan.maybe_absent %}{% do conditions.append(['has_' ~ loop.index, lakemill.quote_name(name) ~ ' is not null']) %}{% endfor %}
    {# A row that quarantine already holds for the same reasons need not be read from bronze again. #}
    {% set is_due = "_outcome = 'quarantined'" ~ (
        '' if since is none or plan.is_partial else ' and not coalesce(_held_errors = ' ~ lakemill.errors_of(plan) ~ ', false)'
    ) %}
    {% set elsewhere = {} if since is none else lakemill.untouched_counts(plan, judged) %}
    {% set live = 'live + kept_current + kept_unpublished' if 'kept_current' in elsewhere else 'live' %}
    {% set counts_losses = plan.layer == 'silver' and plan.is_there and not plan.state.built.get('is_writing') %}
    {% set is_increment = plan.layer == 'silver' and since is not none and not plan.is_rebuild %}
    {% set checks_violations = 'ids' in plan and plan.watched_flags %}
    {% if checks_violations %}
        {% do conditions.append(['violations_due', lakemill.is_violation(plan)]) %}
        {% do elsewhere.update({'violations_held': lakemill.held_violations(plan)}) %}
    {% endif %}
    {% set query %}
{{ plan.steps or '' }}select *
    {%- for flag in plan.limited_flags %},
    {{ lakemill.limit_breach(flag, 'now' ~ flag.sql ~ (' + kept' ~ flag.sql if 'kept' ~ flag.sql in elsewhere else ''), live) }} as breach_{{ loop.index }}
    {%- endfor %}
from (
    select sums.*{% for name, part in elsewhere.items() %}, ({{ part }}) as {{ name }}{% endfor %}
    from (
        select
            {%- for name, condition in conditions %}
            count(case when {{ condition }} then 1 end) as {{ name }},
            {%- endfor %}
            min(_row) as first_row,
            min(case when {{ is_due }} then _load end) as from_load
        from {{ outcomes_sql }}
        {%- if since is not none %}
        left join (
            select _row as _held_row, _errors as _held_errors
            from {{ lakemill.relation_in(plan.domain ~ '_quarantine', plan.name) }} where {{ lakemill.maybe_touched(plan, '_row') }}
        ) as held on _row = _held_row
        {%- endif %}
    ) as sums
) as counted
    {%- if counts_losses %}
cross join ({{ lakemill.losses_query(plan, judged, published.query) }}) as losses
    {%- endif %}
    {%- if is_increment %}
cross join (
    select floor(min(_row) / 68719476736) as wrote_from from ({{ published.query }}) as written{{ ' where _is_current' if plan.has_history }}
) as oldest
    {%- endif %}
    {%- if plan.table_checks %}
cross join ({{ lakemill.table_checks_query(plan, published.query ~ ('' if since is none else '\nunion all\nselect ' ~ published.names | join(', ')
    ~ ' from ' ~ plan.relation ~ ' anti join ' ~ judged ~ ' using (_row)')) }}) as table_checks
    {%- endif %}
    {% endset %}
    {% set row = lakemill.fetch_row(query ~ lakemill.with_lock(plan)) %}
    {% do lakemill.require_lock(plan, row) %}
    {# The oldest load among the current rows that it writes. Validation reads the keys from there on. #}
    {% do plan.update({'wrote_from': plan.state.load + 1 if row.wrote_from is none else row.wrote_from | int}) if is_increment %}
    {% do plan.update({'first_row': (row.first_row or 0) | int}) %}

    {% set rules = [{'rule': 'duplicate_key', 'action': 'quarantine', 'violations': row.conflicts | int}] if row.conflicts else [] %}
    {% for flag in plan.flags if row['new' ~ flag.sql] or not flag.is_quiet %}
        {% do rules.append({'rule': flag.label, 'action': flag.action, 'violations': row['new' ~ flag.sql] | int}) %}
    {% endfor %}
    {% set notices = (lakemill.removal_notices(row) if counts_losses else []) + plan.notices %}
    {% set absent = [] %}
    {% for name in plan.maybe_absent %}
        {% do absent.append('no row had a value for ' ~ name ~ ': check its source_column') if row.seen and not row['has_' ~ loop.index] %}
    {% endfor %}
    {% do return({
        'counts': {
            'rows_read': row.seen + row.retracted,
            'applied': row.applied + row.removed,
            'quarantined': row.quarantined,
            'dropped': row.dropped,
            'duplicate': row.duplicate,
            'superseded': row.superseded + row.retracted - row.removed,
        },
        'rules': rules,
        'from_load': none if row.from_load is none else row.from_load | int,
        'alters_quarantine': since is none or row.from_load is not none or row.released > 0,
        'alters_violations': not checks_violations or row.violations_due > 0 or row.violations_held > 0,
        'breaches': lakemill.breaches_in(plan, row),
        'hold': lakemill.hold_reason(plan, row) if counts_losses else '',
        'notices': notices + absent,
    }) %}
{% endmacro %}
