{#
    Counts the facts and each join's unmatched rows, as {counts, rules, notices}. Stops a build whose joins multiply
    facts or pass their limits. With `rows`, it holds those to the table-level rules too.
#}
{% macro check_joins(plan, rows=none) %}
    {% set joins, kept, limits = plan.tables[1:], lakemill.mart_filter(plan), [] %}
    {% for table in joins %}
        {% set flag = {'label': 'join ' ~ table.alias ~ ': unmatched', 'limit': table.limit} %}
        {% do limits.append(lakemill.limit_breach(flag, 'n_' ~ loop.index, 'n_kept') ~ ' as breach_' ~ loop.index) if table.limit %}
    {% endfor %}
    {% set query %}
select {{ (['*'] + limits) | join(',\n') }}
from (select count(*) as n_facts {{ lakemill.mart_from(plan, plan.tables[:1]) }}) as facts
cross join (
    select
        count(*) as n_joined,
        count(case when {{ kept }} then 1 end) as n_kept
        {%- for table in joins %},
        count(case when {{ kept }} and {{ lakemill.quote_name(table.alias) }}._matched is null then 1 end) as n_{{ loop.index }}
        {%- endfor %}
    {{ lakemill.mart_from(plan, plan.tables) }}
) as joined
    {%- if rows and plan.table_checks %}
cross join ({{ lakemill.table_checks_query(plan, rows) }}) as table_checks
    {%- endif %}
    {% endset %}
    {% set row = lakemill.fetch_row(query ~ lakemill.with_lock(plan)) %}
    {% do lakemill.require_lock(plan, row) %}
    {% set found = {
        'counts': {'rows_read': row.n_facts, 'applied': row.n_kept, 'dropped': row.n_facts - row.n_kept}, 'rules': [], 'notices': [],
    } %}
    {% for table in joins %}
        {% set count = row['n_' ~ loop.index] | int %}
        {% do found.rules.append({'rule': 'join ' ~ table.alias ~ ': unmatched', 'action': 'warn', 'violations': count}) %}
        {% do found.notices.append('join ' ~ table.alias ~ ': ' ~ count ~ ' of ' ~ row.n_kept | int ~ ' rows unmatched') if count %}
    {% endfor %}
    {% set message = (lakemill.multiplying_join(plan, kept) if row.n_joined != row.n_facts else '')
        or lakemill.breaches_in(plan if rows else dict(plan, table_checks=[]), row) | join('; ') %}
    {% if message %}
        {% do lakemill.commit_build(plan, [], 'failed', plan.state.built, rules=found.rules, message=message) %}
        {% do lakemill.stop_build(plan, message ~ ('. If the change is real, run once with --accept-change.' if plan.counts else '.')) %}
    {% endif %}
    {% do return(found) %}
{% endmacro %}


{# A filter may remove the extra matches, so only a fact that comes out twice is an error. #}
{% macro multiplying_join(plan, kept) %}
    {% set repeats = ' group by ' ~ lakemill.quote_name(plan.tables[0].alias) ~ '._fact having count(*) > 1' %}
    {% set is_repeated = run_query('select 1 as n ' ~ lakemill.mart_from(plan, plan.tables, true) ~ ' where ' ~ kept ~ repeats ~ ' limit 1').rows | length %}
    {% for table in plan.tables[1:] if is_repeated %}
        {% set shown = ['count(*) as n'] %}
        {% for name in table.shown %}
            {% do shown.append('min(cast(' ~ lakemill.quote_name(table.alias) ~ '.' ~ lakemill.quote_name(name) ~ ' as ' ~ lakemill.sql_type('text') ~ ')) as v' ~ loop.index) %}
        {% endfor %}
        {% set order = ' order by 1 desc' ~ (', 2' if table.shown else '') ~ ' limit 1' %}
        {% for row in run_query('select ' ~ shown | join(', ') ~ ' ' ~ lakemill.mart_from(plan, plan.tables[:loop.index + 1], true) ~ repeats ~ order).rows %}
            {% set key = [] %}
            {% for name in table.shown %}{% do key.append(name ~ ' = ' ~ row[loop.index]) %}{% endfor %}
            {% do return('the join ' ~ table.alias ~ ' would multiply rows, as ' ~ table.model.split('__')[1] ~ ' has ' ~ row[0] | int
                ~ ' rows for ' ~ (key | join(', ') or 'one fact') ~ '. Join on its whole key, or use as_of') %}
        {% endfor %}
    {% endfor %}
    {% do return('') %}
{% endmacro %}
