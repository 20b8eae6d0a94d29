{# A mart. It is built again only when its plan, or a table that it reads, has changed. #}
{% macro gold(domain, name, text, own={}) %}
    {% do config(materialized='gold', schema=domain ~ '_gold', alias=name, tags=['domain_' ~ domain]) %}
    {% if not execute %}{% do return('select 1') %}{% endif %}
    {% set stored = lakemill.open_plan(text, 'gold', domain, name, own) %}
    {% do stored.update({'mart': lakemill.mart_query(stored), 'leftovers': [], 'types': []}) %}
    {% for output in stored.outputs %}{% do stored.types.append([output.name, output.type]) %}{% endfor %}
    {% do lakemill.refuse_unit_test() if stored.columns %}
    {% set plan = lakemill.rendered(stored, '(' ~ lakemill.as_one_load(stored) ~ '\n) as loaded') if stored.columns else stored %}
    {% if lakemill.is_preview() %}{% do return(lakemill.preview_of(lakemill.mart_with_state(plan))) %}{% endif %}
    {% do lakemill.run_cache().update({model.unique_id: plan}) %}
    {% do return(lakemill.judged_query(plan, none) if plan.columns else plan.mart) %}
{% endmacro %}


{# A mart with rules goes through the steps of a silver table, as if its rows were one load with no keys. #}
{% macro as_one_load(plan) -%}
select
    *, {{ lakemill.row_id() }} as _row, 'insert' as _op, 1 as _load, current_timestamp as _loaded_at, 'mart' as _source,
    {{ lakemill.null_of('text') }} as _origin, {{ lakemill.null_of('text') }} as _sequence, {{ lakemill.null_of('text') }} as _fault
from (
{{ plan.mart }}
) as mart
{%- endmacro %}


{% macro mart_with_state(plan) %}
    {% set parts = [
        lakemill.logic_of(plan) if plan.columns else lakemill.mart_query(plan, lakemill.row_origins(plan)) | replace('\r', ''),
        'view' if plan.is_view else 'table', plan.version,
    ] %}
    {% for table in plan.tables %}
        {% set domain, name = table.model.split('__') %}
        {% do parts.append(lakemill.table_state(domain, name).built.get('rebuilt', 0)) %}
    {% endfor %}
    {% do plan.update({'state': lakemill.table_state(plan.domain, plan.name), 'fingerprint': local_md5(parts | join('\n')), 'has_rows': true}) %}
    {% do return(plan) %}
{% endmacro %}


{# A silver row's values never change while its `_row` stays, so these ids find every stale row, late lookups included. #}
{% macro row_origins(plan) %}
    {% set joined = [] %}
    {% for table in plan.tables[1:] %}{% do joined.append({'sql': lakemill.quote_name(table.alias) ~ '._row', 'type': 'integer'}) %}{% endfor %}
    {% do return([['_row', lakemill.quote_name(plan.tables[0].alias) ~ '._row'], ['_joined', lakemill.digest_of(joined)]] if plan.follows_rows else []) %}
{% endmacro %}


{% materialization gold, default %}
    {% do lakemill.require_ops() %}
    {% set plan = lakemill.mart_with_state(lakemill.run_cache().pop(model.unique_id)) %}
    {% do lakemill.begin_build(plan) %}
    {% set from_scratch = lakemill.rebuild_reason(plan) | replace('rules changed', 'definition or inputs changed') %}
    {% set reason = from_scratch or ('inputs changed' if plan.changed else '') %}
    {% do plan.update({'reason': reason, 'since': none, 'is_rebuild': reason != '' and (from_scratch != '' or not plan.follows_rows)}) %}
    {% set publish = lakemill.publish_judged_mart if plan.columns else lakemill.publish_mart %}
    {% do return(lakemill.finish_model(plan, publish, 'view' if plan.is_view else 'table')) %}
{% endmaterialization %}


{% macro publish_mart(plan) %}
    {% set joins, origins, kind = lakemill.check_joins(plan, plan.mart), lakemill.row_origins(plan), 'view' if plan.is_view else 'table' %}
    {% set names = [] %}
    {% for name, type in plan.types + origins %}{% do names.append(lakemill.quote_name(name)) %}{% endfor %}
    {% if plan.is_rebuild %}
        {% do lakemill.note_start(plan, dict(plan.state.built, fingerprint=none)) if plan.state.built.fingerprint != plan.fingerprint %}
        {% set statements = lakemill.make_room(plan, kind) + (
            lakemill.view_statements(plan) if plan.is_view
            else [lakemill.replace_table(plan.relation, lakemill.mart_query(plan, origins), names, plan.types)] + lakemill.remask_statements(plan)
        ) + (['drop table if exists ' ~ lakemill.relation_in(plan.domain ~ '_quarantine', plan.name)] if plan.state.built.has_quarantine else []) %}
    {% else %}
        {% set differences %}
select coalesce(wanted._row, held._row) as _row
from ({{ lakemill.mart_query(dict(plan, outputs=[]), origins) }}) as wanted
full join {{ plan.relation }} as held on wanted._row = held._row
where wanted._joined is distinct from held._joined
        {% endset %}
        {% set stale = lakemill.stale_rows(plan, differences) %}
        {% set is_stale = lakemill.among_rows(origins[0][1], plan.ids) if 'ids' in plan else origins[0][1] ~ ' in (select _row from ' ~ stale ~ ')' %}
        {% set statements = lakemill.replace_rows(plan, plan.relation, stale, lakemill.mart_query(plan, origins, [is_stale]), names) %}
    {% endif %}
    {% set comments, notices = lakemill.comment_statements(plan.relation, kind, lakemill.changed_notes(plan)), joins.notices | join('; ') %}
    {% do lakemill.commit_build(plan, statements + comments, 'built', lakemill.next_state(plan), joins.counts, joins.rules, notices) %}
    {% do return(plan.reason ~ ('' if plan.is_rebuild else ', incrementally') ~ ('; ' ~ notices if notices else '')) %}
{% endmacro %}


{% macro publish_judged_mart(plan) %}
    {% set joins = lakemill.check_joins(plan) %}
    {# Quarantine reads the rows again by their numbers, so they must stand still. #}
    {% do plan.update({'from': lakemill.work_table(plan, 'mart')}) %}
    {% do run_query(lakemill.fill_work_table(plan, plan['from'], lakemill.as_one_load(plan))) %}
    {% do plan.update({'arrivals': lakemill.arrivals_query(plan)}) %}
    {% do plan.update({'query': lakemill.judged_query(plan, none)}) %}
    {% do return(lakemill.publish_judged(plan, joins)) %}
{% endmacro %}
