{# A silver model. It compiles to the query that judges its rows; the materialization publishes them. #}
{% macro silver(domain, name, text, own={}) %}
    {% do config(materialized='silver', schema=domain ~ '_silver', alias=name, tags=['domain_' ~ domain]) %}
    {% if not execute %}{% do return('select 1') %}{% endif %}
    {% do lakemill.refuse_unit_test() %}
    {% set plan = lakemill.rendered(lakemill.open_plan(text, 'silver', domain, name, own), lakemill.relation_in(domain ~ '_bronze', name)) %}
    {% if lakemill.is_tracing() %}{% do return(lakemill.trace_of(lakemill.with_state(plan))) %}{% endif %}
    {% if lakemill.is_preview() %}{% do return(lakemill.preview_of(lakemill.with_state(plan))) %}{% endif %}
    {% do lakemill.run_cache().update({model.unique_id: plan}) %}
    {% do return(lakemill.judged_query(plan, none)) %}
{% endmacro %}


{% macro refuse_unit_test() %}
    {% do lakemill.refuse(none, 'A unit test cannot give this model its rows: its rules run in its materialization, which a unit test '
        ~ 'does not call. Try rules with `lakemill preview`. A mart with no rules takes unit tests.') if model.resource_type == 'unit_test' %}
{% endmacro %}


{# The plan with what the warehouse says of its table, and its fingerprint. #}
{% macro with_state(compiled) %}
    {% set state = lakemill.table_state(compiled.domain, compiled.name) %}
    {% set sources = compiled.feeds | map(attribute='source') | list %}
    {% set has_rows = state.fields | selectattr('source', 'in', sources) | list | length > 0 %}
    {% do lakemill.require_current_columns(compiled, state) if has_rows %}
    {% set late = lakemill.late_columns(compiled, state) %}
    {% set plan = lakemill.rendered(compiled.stored, compiled['from'], late) if late else compiled %}
    {% do plan.update({'state': state, 'has_rows': has_rows}) %}
    {% do plan.update({'fingerprint': local_md5(lakemill.logic_of(plan) ~ state.rewritten ~ ('' if has_rows else ' empty'))}) %}
    {% do return(plan) %}
{% endmacro %}


{# All the SQL that a rebuild would publish with. So a fingerprint covers every rule and macro that shapes the table. #}
{% macro logic_of(plan) %}
    {% set timeline = 'timeline' if plan.key_columns or plan.set_flags else none %}
    {% set parts = [
        lakemill.judged_query(plan, none),
        lakemill.timeline_query(plan, 'judged', lakemill.contested_keys(plan, 'judged')) if timeline else '',
        lakemill.published_rows(plan, 'judged', timeline).query,
        lakemill.quarantined_rows(plan, lakemill.outcomes(plan, 'judged', timeline), 0).query,
        plan.table_checks | map(attribute='label') | join('\n'),
        lakemill.salt_id() if plan.hashes else '',
    ] %}
    {% for flag in plan.limited_flags %}{% do parts.append(lakemill.limit_breach(flag, flag.sql, 'live')) %}{% endfor %}
    {% do return(parts | join('\n') | replace('\r', '')) %}
{% endmacro %}


{% materialization silver, default %}
    {% do lakemill.require_ops() %}
    {% set plan = lakemill.with_state(lakemill.run_cache().pop(model.unique_id)) %}
    {% set state, built = plan.state, plan.state.built %}
    {% if not (state.is_loaded or plan.is_inactive) %}
        {% do lakemill.refuse(none, plan.domain ~ '.' ~ plan.name ~ ' has not been loaded yet. Run `lakemill ingest --select ' ~ plan.domain ~ '`.') %}
    {% endif %}
    {% do lakemill.begin_build(plan) %}
    {% set has_new_rows = state.load > built.get('load', 0) %}
    {% set looked_up = plan.cleansing | selectattr('model') | map(attribute='model') | select('in', plan.changed) | list %}
    {# These rules reach further than the keys that a load touches. #}
    {% set is_entangled = plan.set_flags | selectattr('scope', 'eq', 'self') | list or (plan.is_partial and (plan.set_flags or plan.changed)) %}
    {% set reason = lakemill.rebuild_reason(plan) or ('lookup changed' if looked_up else '')
        or ('checked anew' if is_entangled and (has_new_rows or plan.changed) else '') %}
    {% do plan.update({
        'is_rebuild': reason != '',
        'since': none if reason else built.load,
        'reason': reason or ('new changes' if has_new_rows else 'references changed' if plan.changed else ''),
    }) %}
    {% if plan.reason and plan.has_rows %}
        {% do plan.update({'query': lakemill.judged_query(plan, state.load, plan.since, plan.changed | length > 0)}) %}
    {% endif %}
    {% do return(lakemill.finish_model(plan, lakemill.publish_judged if plan.has_rows else lakemill.publish_empty)) %}
{% endmaterialization %}


{# An empty table with the declared columns, for a source that has shown none yet. #}
{% macro publish_empty(plan) %}
    {% if plan.is_there and not (plan.is_accepted or plan.may_shrink) and lakemill.fetch_row('select count(*) as n from ' ~ plan.relation).n %}
        {% set message = 'it would lose all its rows, as its present sources have brought none' %}
        {% do lakemill.commit_build(plan, [], 'held', plan.state.built, message=message) %}
        {% do lakemill.stop_build(plan, message ~ '. If that is meant, run once with --accept-change.') %}
    {% endif %}
    {% set own = [['_source', 'text'], ['_row', 'integer'], ['_loaded_at', 'timestamptz'], ['_warnings', 'list']] + ([
        ['_valid_from', 'timestamptz'], ['_valid_to', 'timestamptz'], ['_is_current', 'boolean'], ['_start_unknown', 'boolean']
    ] if plan.has_history else []) %}
    {% do lakemill.commit_build(plan, [
        lakemill.replace_table(lakemill.relation_in(plan.domain ~ '_quarantine', plan.name), lakemill.quarantined_rows(plan, none, none).query),
        lakemill.replace_table(plan.relation, lakemill.no_rows(plan.types + own)),
    ], 'built', lakemill.next_state(plan)) %}
    {% do return('empty') %}
{% endmacro %}
