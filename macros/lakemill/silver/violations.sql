{# The statements that keep ops.violations true: what limits and references must know of keys that a build skips. #}
{% macro violation_statements(plan, judged, outcomes_sql) %}
    {% set watched = plan.watched_flags %}
    {% if not watched or plan.layer != 'silver' %}{% do return([]) %}{% endif %}
    {% set relation = lakemill.relation_in('ops', 'violations') %}
    {% set name = lakemill.literal(plan.domain ~ '__' ~ plan.name) %}
    {% set clear = ['delete from ' ~ relation ~ ' where model = ' ~ name] if plan.is_rebuild and plan.state.build
        else [] %}
    {% set labels = [] %}
    {% for flag in watched %}
        {% do labels.append('case when ' ~ flag.sql ~ ' then ' ~ lakemill.literal(flag.label) ~ ' end') %}
    {% endfor %}
    {% set names = ['model', '_row', 'rules', 'is_latest', 'is_unpublished'] %}
    {% set query %}
select {{ name }} as model, _row, {{ lakemill.list_of(labels) }} as rules, _is_latest as is_latest, _is_unpublished as is_unpublished
from {{ outcomes_sql }}
where {{ lakemill.is_violation(plan) }}
    {% endset %}
    {% do return(
        clear + ['insert into ' ~ relation ~ ' (' ~ names | join(', ') ~ ')' ~ query] if plan.is_rebuild
        else lakemill.replace_rows(plan, relation, judged, query, names, 'old.model = ' ~ name)
    ) %}
{% endmacro %}


{% macro is_violation(plan) -%}
    (_is_unpublished or (_is_latest and ({{ plan.watched_flags | map(attribute='sql') | join(' or ') }}))
    or {{ lakemill.any_flag(plan, ['other'], ['quarantine', 'warn', 'drop', 'fail']) }})
{%- endmacro %}


{% macro held_violations(plan) -%}
    select count(*) from {{ lakemill.relation_in('ops', 'violations') }}
    where model = {{ lakemill.literal(plan.domain ~ '__' ~ plan.name) }} and {{ lakemill.maybe_touched(plan, '_row') }}
{%- endmacro %}


{# For the limits of an incremental build, queries that count among the keys that it did not touch. #}
{% macro untouched_counts(plan, judged) %}
    {% set untouched = ' as kept anti join ' ~ judged ~ ' as touched on kept._row = touched._row' %}
    {% set counts = {} %}
    {% for flag in plan.limited_flags if flag.limit %}
        {% set kept = 'select count(*) from ' ~ lakemill.relation_in('ops', 'violations') ~ untouched
            ~ ' where kept.model = ' ~ lakemill.literal(plan.domain ~ '__' ~ plan.name) %}
        {% do counts.update(
            {'kept' ~ flag.sql: kept ~ ' and kept.is_latest and array_contains(kept.rules, ' ~ lakemill.literal(flag.label)
                ~ ')'}
        ) %}
        {% do counts.update(
            kept_unpublished=kept ~ ' and kept.is_unpublished',
            kept_current='select count(*) from ' ~ plan.relation ~ untouched ~ (' where kept._is_current' if plan.has_history)
        ) if 'percent' in flag.limit %}
    {% endfor %}
    {% do return(counts) %}
{% endmacro %}
