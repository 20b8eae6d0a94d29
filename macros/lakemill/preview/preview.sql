{% macro is_preview() %}
    {% do return(flags.WHICH == 'compile' and env_var('LAKEMILL_MODE', '') == 'preview') %}
{% endmacro %}


{#
    What a model compiles to for `lakemill preview`: as JSON, the queries that would rebuild it from the loads that it
    already has. The caller runs them into temporary tables, so nothing is written.
#}
{% macro preview_of(plan) %}
    {% set previewed = lakemill.run_cache().setdefault('previewed', {}) %}
    {% set parents = plan.reads | select('in', previewed) | list %}
    {% set before = plan.state.built %}
    {% set is_edited = before.get('fingerprint') != plan.fingerprint %}
    {% if not (is_edited or parents) %}{% do return('{}') %}{% endif %}

    {% set masked = plan.masks | map(attribute='column') | unique | list %}
    {% set found = {
        'relation': plan.relation,
        'reason': 'new' if not before else 'edited' if is_edited else 'reads ' ~ parents | join(', ') | replace('__', '.'),
        'steps': [],
        'hidden': before.get('masked', []) + masked,
        'masks_differ': before.get('masked', []) | sort != masked | sort,
        'parents': parents,
    } %}
    {% set missing = [] %}
    {% for name in plan.reads if not (previewed.get(name) or load_relation(ref(name))) %}{% do missing.append(name) %}{% endfor %}
    {% set has_rows = plan.has_rows and not missing %}
    {% do previewed.update({plan.domain ~ '__' ~ plan.name: has_rows}) %}
    {% set breaches = [] %}
    {% if has_rows and not plan.columns %}
        {% do found.update(published=plan.mart, is_row_by_row=plan.follows_rows or false) %}
    {% elif has_rows %}
        {% set judged = '_judged_' ~ model.name %}
        {% set timeline = '_timeline_' ~ model.name if plan.key_columns or plan.set_flags else none %}
        {% do found.steps.append([judged, lakemill.judged_query(plan, before.get('load', plan.state.load) if plan.layer == 'silver' else none)]) %}
        {% do found.steps.append([timeline, lakemill.timeline_query(plan, judged, lakemill.contested_keys(plan, judged))]) if timeline %}
        {% set outcomes_sql = lakemill.outcomes(plan, judged, timeline) %}
        {% do found.update(published=lakemill.published_rows(plan, judged, timeline).query, is_row_by_row=true, key=plan.stored.key) %}
        {% do found.update(quarantined=lakemill.quarantined_rows(plan, outcomes_sql, 0).query) if plan.layer == 'silver' %}
        {% for flag in plan.limited_flags %}
            {% do breaches.append(lakemill.limit_breach(flag, 'count(case when ' ~ flag.sql ~ ' then 1 end)', 'count(*)') ~ ' as breach_' ~ loop.index) %}
        {% endfor %}
        {% set breaches = ['select ' ~ breaches | join(', ') ~ ' from ' ~ outcomes_sql ~ ' where _is_latest'] if breaches else [] %}
    {% endif %}
    {% set table_checks = [lakemill.table_checks_query(plan, 'select * from _preview_' ~ model.name)] if has_rows and plan.table_checks else [] %}
    {% do return(tojson(dict(found, breaches=breaches + table_checks))) %}
{% endmacro %}
