{#
    On Databricks, one build works on a domain at a time. The lock is the one row of ops.lock_build_<domain>, which
    lakemill's own commands take before they start dbt. Plain dbt takes it here, and cannot wait for it.
#}
{% macro take_locks() %}
    {% set me, domains, taken = lakemill.lock_holder(), lakemill.domains_to_lock(), [] %}
    {% set tables = lakemill.lock_tables() if domains else [] %}
    {% for domain in (domains if tables is not none else []) %}
        {% set table = lakemill.lock_table(domain) %}
        {% if 'lock_build_' ~ domain not in tables %}
            {% do run_query('create table if not exists ' ~ table ~ " using delta as select '' as holder, cast(0 as bigint) as expires") %}
        {% endif %}
        {% if not lakemill.claim_lock(domain, 'expires = 0') %}
            {% set held = lakemill.fetch_row(lakemill.lock_query(domain)) %}
            {% set is_free = not held.lock_expires or (held.lock_expires < held.lock_now and not lakemill.is_beating(held)) %}
            {% if not (is_free and lakemill.claim_lock(domain, 'expires = ' ~ held.lock_expires | int)) %}
                {% do lakemill.release_locks(taken) %}
                {% do lakemill.refuse(none, 'The build_' ~ domain ~ ' lock is held by ' ~ held.lock_holder ~ '. Try again when that run has ended. '
                    ~ 'If it was killed, the lock frees itself within 10 minutes.') %}
            {% endif %}
        {% endif %}
        {% do taken.append(domain) %}
    {% endfor %}
    {% do return('') %}
{% endmacro %}


{% macro release_locks(domains=none) %}
    {% set domains = lakemill.domains_to_lock() if domains is none else domains %}
    {% set tables = (lakemill.lock_tables() or []) if domains else [] %}
    {% for domain in domains if 'lock_build_' ~ domain in tables %}
        {% set mine = lakemill.lock_table(domain) ~ ' set expires = 0 where holder = ' ~ lakemill.literal(lakemill.lock_holder()) %}
        {% do run_query('update ' ~ mine) %}
    {% endfor %}
    {% do return('') %}
{% endmacro %}


{#
    Stops a build that does not hold its lock, and renews one that is half spent. `held` is a row that has the columns
    of `lock_query`, if the build has just read one.
#}
{% macro require_lock(plan, held=none) %}
    {% if target.type == 'duckdb' or (plan.has_lock and not held) %}{% do return('') %}{% endif %}
    {% set held = held or lakemill.fetch_row(lakemill.lock_query(plan.domain)) %}
    {% set is_mine = held.lock_holder == lakemill.lock_holder() and held.lock_expires %}
    {% set is_due = is_mine and not env_var('LAKEMILL_LOCK_HOLDER', '') and held.lock_expires - held.lock_now < 300 %}
    {# Two threads' updates would conflict, so the first to see this term renews it. #}
    {% set renews = is_due and lakemill.run_cache().setdefault('lock ' ~ plan.domain ~ held.lock_expires, plan.name) == plan.name %}
    {% if not is_mine or (renews and not lakemill.claim_lock(plan.domain, 'false')) %}
        {% do lakemill.stop_build(plan, 'this run does not hold the build_' ~ plan.domain ~ ' lock. Run it again when the other has ended.') %}
    {% endif %}
    {% do plan.update({'has_lock': true}) %}
{% endmacro %}


{% macro lock_query(domain) -%}
    select holder as lock_holder, expires as lock_expires, unix_timestamp(current_timestamp()) as lock_now from {{ lakemill.lock_table(domain) }}
{%- endmacro %}


{# Ends a query of one row, so that the same statement shows who holds the lock. #}
{% macro with_lock(plan) %}
    {% do return('' if target.type == 'duckdb' else '\ncross join (' ~ lakemill.lock_query(plan.domain) ~ ') as held_lock') %}
{% endmacro %}


{% macro claim_lock(domain, condition) %}
    {% set me = lakemill.literal(lakemill.lock_holder()) %}
    {% do return(lakemill.fetch_row(
        'update ' ~ lakemill.lock_table(domain) ~ ' set holder = ' ~ me ~ ', expires = unix_timestamp(current_timestamp()) + 600'
        ~ ' where (holder = ' ~ me ~ ' and expires > 0) or ' ~ condition
    ).num_affected_rows == 1) %}
{% endmacro %}


{# A lakemill command shows that it lives by a file, which is named by the last word of its holder. #}
{% macro is_beating(held) %}
    {% do run_query('create volume if not exists ' ~ lakemill.quote_name(target.database) ~ '.ops.locks') %}
    {% set files = run_query('list ' ~ lakemill.literal('/Volumes/' ~ target.database ~ '/ops/locks')) %}
    {% for file in files.rows if file['name'] == held.lock_holder.split(' ')[-1] %}
        {% do return(file['modification_time'] | int // 1000 + 120 >= held.lock_now) %}
    {% endfor %}
    {% do return(false) %}
{% endmacro %}


{% macro lock_holder() %}
    {% do return(env_var('LAKEMILL_LOCK_HOLDER', '') or 'dbt ' ~ invocation_id) %}
{% endmacro %}


{% macro lock_table(domain) %}
    {% do return(lakemill.quote_name(target.database) ~ '.ops.' ~ lakemill.quote_name('lock_build_' ~ domain)) %}
{% endmacro %}


{# The tables of `ops`, or none before anything was loaded. #}
{% macro lock_tables() %}
    {% if not adapter.get_relation(target.database, 'ops', 'builds') %}{% do return(none) %}{% endif %}
    {% do return(run_query('show tables in ' ~ lakemill.quote_name(target.database) ~ '.ops').rows | map(attribute=1) | list) %}
{% endmacro %}


{% macro domains_to_lock() %}
    {% set domains = [] %}
    {% if execute and target.type != 'duckdb' and flags.WHICH in ['build', 'run', 'retry'] and not env_var('LAKEMILL_LOCK_HOLDER', '') %}
        {% for id in selected_resources if id in graph.nodes and graph.nodes[id].config.materialized in ['silver', 'gold'] %}
            {% do domains.append(graph.nodes[id].name.split('__')[0]) %}
        {% endfor %}
    {% endif %}
    {% do return(domains | unique | sort) %}
{% endmacro %}
