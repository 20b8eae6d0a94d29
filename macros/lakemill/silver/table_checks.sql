{# A query of one row. For each table-level rule it has what was found in `rows`, and what is wrong with that or null. #}
{% macro table_checks_query(plan, rows) -%}
select
    {%- for line in plan.table_checks %}
    {%- set found = 'found_' ~ loop.index %}
    {%- set before = plan.state.built.get('counts', {}).get(line.label) %}
    {{ found }},
    case when not coalesce({{
        lakemill.check_between({'sql': found, 'type': line.type if line.aggregate in ['min', 'max'] else 'integer'}, dict(line, timezone=plan.timezone))
        if not line.allowed else found ~ ' <= ' ~ lakemill.allowed_by(line.allowed, 'rows_' ~ loop.index) if line.aggregate == 'null_rate'
        else 'true' if before is none or plan.is_accepted else 'abs(' ~ found ~ ' - ' ~ before ~ ') <= ' ~ lakemill.allowed_by(line.allowed, before)
    }}, false) then
        {{ lakemill.literal('the table breaks "' ~ line.label ~ '": ' ~ ('it had ' ~ before ~ ' rows, and ' if before is not none else '') ~ 'found ') }}
        || coalesce(cast({{ found }} as {{ lakemill.sql_type('text') }}), 'no value'){{ " || ' nulls'" if line.aggregate == 'null_rate' else '' }}
    end as breach_table_{{ loop.index }}{{ '' if loop.last else ',' }}
    {%- endfor %}
from (
    select
        {%- for line in plan.table_checks %}
        {%- set applies = lakemill.cell_sql(line.when) if line.when else 'true' %}
        {%- set value = '1' if line.aggregate == 'count' else lakemill.quote_name(line.column) %}
        count(case when {{ applies }} then 1 end) as rows_{{ loop.index }},
        {{ 'count(case when (' ~ applies ~ ') and ' ~ value ~ ' is null then 1 end)' if line.aggregate == 'null_rate'
            else line.aggregate ~ '(case when ' ~ applies ~ ' then ' ~ value ~ ' end)' }} as found_{{ loop.index }}{{ '' if loop.last else ',' }}
        {%- endfor %}
    from ({{ rows }}) as coming{{ ' where _is_current' if plan.has_history else '' }}
) as measured
{%- endmacro %}


{# What a row of counts says is wrong. It also notes in the plan the counts that the next build compares with. #}
{% macro breaches_in(plan, row) %}
    {% set breaches = [] %}
    {% for name in row | list | sort if name.startswith('breach') and row[name] %}{% do breaches.append(row[name]) %}{% endfor %}
    {% do plan.update({'counts': {}}) %}
    {% for line in plan.table_checks %}
        {% do plan.counts.update({line.label: row['found_' ~ loop.index] | int}) if line.rule == 'row_count_change' %}
    {% endfor %}
    {% do return(breaches) %}
{% endmacro %}
