{# Notes in a plan what has changed since its last build, and records its rules if they are new. #}
{% macro begin_build(plan) %}
    {% set state, built, builds = plan.state, plan.state.built, lakemill.builds_read(plan) %}
    {% set changed = [] %}
    {# A hand-written model may always have changed. #}
    {% for name, build in builds.items() if build is none or build != built.get('reads', {}).get(name) %}
        {% do changed.append(name) %}
    {% endfor %}
    {% set existing = load_relation(this) %}
    {% do plan.update({
        'builds_read': builds,
        'changed': changed,
        'existing': existing.type if existing else '',
        'is_there': existing is not none and state.build > 0,
        'is_accepted': var('accept_change', false) or (state.accepted >= state.load and state.accepted > built.get('attempt', 0)),
        'is_deliberate': flags.FULL_REFRESH or built.get('version') != plan.version or built.get('rewritten', 0) != state.rewritten,
    }) %}
    {% if state.version != plan.version %}
        {% do run_query('insert into ' ~ lakemill.relation_in('ops', 'rule_sets') ~ ' (domain, table_name, build, recorded_at, version, rules) values ('
            ~ [lakemill.literal(plan.domain), lakemill.literal(plan.name), state.build + 1, 'current_timestamp', lakemill.literal(plan.version),
            lakemill.literal(tojson(plan.in_force))] | join(', ') ~ ')') %}
    {% endif %}
{% endmacro %}


{# Runs a build's writes, its row of ops.builds last, and lets the models that follow see the new state. #}
{% macro commit_build(plan, statements, status, built, counts={}, rules=[], message='') %}
    {% set names = ['rows_read', 'applied', 'quarantined', 'dropped', 'duplicate', 'superseded'] %}
    {% set record %}
insert into {{ lakemill.relation_in('ops', 'builds') }}
    (domain, table_name, build, run_id, built_at, layer, status, reason, {{ names | join(', ') }}, rules, state, message)
values (
    {{ lakemill.literal(plan.domain) }}, {{ lakemill.literal(plan.name) }}, {{ plan.state.build + 1 }},
    {{ lakemill.literal(env_var('LAKEMILL_RUN_ID', invocation_id)) }}, current_timestamp,
    '{{ plan.layer }}', '{{ status }}', {{ lakemill.literal(plan.reason) }},
    {% for name in names %}{{ counts.get(name, 0) | int }}, {% endfor %}
    {{ lakemill.literal(tojson(rules)) }}, {{ lakemill.literal(tojson(built)) }}, {{ lakemill.literal(message) if message else 'null' }}
)
    {% endset %}
    {% do lakemill.require_lock(plan) %}
    {% do lakemill.run_together(statements + [record], [] if status == 'started' else plan.leftovers) %}
    {% do plan.state.update({'build': plan.state.build + 1, 'built': built}) %}
{% endmacro %}


{# Without a transaction, a build that could not be resumed first says that it has begun. #}
{% macro note_start(plan, unfinished) %}
    {% do lakemill.commit_build(plan, [], 'started', unfinished) if plan.state.built.fingerprint and target.type != 'duckdb' %}
{% endmacro %}


{% macro stop_build(plan, why) %}
    {% do lakemill.refuse(none, plan.domain ~ '.' ~ plan.name ~ ' was not published: ' ~ why) %}
{% endmacro %}


{# Why a table must be built from scratch, or nothing. #}
{% macro rebuild_reason(plan) %}
    {% do return(
        'first build' if not plan.state.build
        else 'full refresh' if flags.FULL_REFRESH
        else 'last build did not finish' if not plan.state.built.fingerprint
        else 'rules changed' if plan.state.built.fingerprint != plan.fingerprint
        else 'table is missing' if not plan.existing else ''
    ) %}
{% endmacro %}


{# What the next build of this table, and the tables that read it, need to know. #}
{% macro next_state(plan) %}
    {% set own = [['_row', 'integer']] if plan.layer == 'silver' else [] %}
    {% do return({
        'fingerprint': plan.fingerprint,
        'version': plan.version,
        'load': plan.state.load,
        'attempt': plan.state.attempt,
        'rewritten': plan.state.rewritten,
        'reads': plan.builds_read,
        'rebuilt': plan.state.build + 1 if plan.is_rebuild else plan.state.built.rebuilt,
        'types': plan.types + own + ([['_valid_from', 'timestamptz'], ['_is_current', 'boolean']] if plan.has_history else []),
        'has_quarantine': 'flags' in plan,
        'masked': plan.masks | map(attribute='column') | unique | list,
        'late': plan.exempt or {},
        'wrote_from': plan.get('wrote_from'),
        'counts': plan.counts or {},
        'notes': plan.notes,
        'view': plan.view or '',
    }) %}
{% endmacro %}
