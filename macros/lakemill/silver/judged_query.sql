{#
    Each bronze row up to the load `upto`, cleansed, checked, and with the load that retracted it. With `since`, only
    the keys that later loads touch, but every row that those keys ever had. So an incremental build runs the same SQL
    on the same rows of a key as a rebuild does, and cannot give another answer. `ids` lists those rows, where they are known.
#}
{% macro judged_query(plan, upto, since=none, rejudge=false, ids=none) -%}
    {%- set arrivals = plan.arrivals ~ ('' if upto is none else ' and _load <= ' ~ upto) -%}
    {%- set listed = '' if ids is none else '\n        and ' ~ lakemill.among_rows('_row', ids) -%}
    {%- set arrivals = arrivals ~ listed -%}
with {% if since is not none -%}
affected as (
{{ lakemill.affected_rows(plan, arrivals, upto, since, rejudge) }}
),

{% set arrivals = arrivals ~ '\n        and _row in (select _row from affected)' %}
{%- endif -%}
changes as (
{{ lakemill.filled_forward(plan, arrivals) if plan.is_partial else arrivals }}
),

{{ plan.cleansed }},

{{ plan.checked }},

retractions as (
    select
        _row as _gone_row,
        _load as _gone_load,
        _loaded_at as _gone_at
    from {{ plan['from'] }}
    where _op = 'retract'{{ '' if upto is none else ' and _load <= ' ~ upto }}{{ listed }}
        {%- if since is not none and not plan.key_columns and not plan.set_flags and not rejudge %} and _load > {{ since }}{% endif %}
)

select
    checked.*,
    retractions._gone_load,
    retractions._gone_at
from checked
left join retractions on checked._row = retractions._gone_row
{%- endmacro %}


{% macro affected_rows(plan, arrivals, upto, since, rejudge) -%}
    {%- set key = plan.key | join(', ') -%}
    {%- set new_rows = 'select _row from ' ~ plan['from'] ~ ' where _load > ' ~ since ~ ' and _load <= ' ~ upto -%}
    {%- if not plan.key_columns and not plan.set_flags and not rejudge -%}
        {%- do return('    ' ~ new_rows) -%}
    {%- endif -%}
    {%- set keyed -%}
changes as (
{{ arrivals }}
),

{{ plan.cleansed }},

{{ plan.checked }},

keyed as (
    select {{ (['_row'] + plan.key) | unique | join(', ') }}
        {%- for flag in plan.set_flags %}, _value_{{ flag.number }}{% endfor %}
        {%- if rejudge %}, {{ lakemill.any_flag(plan, ['other'], ['quarantine', 'warn', 'drop', 'fail']) }} as _is_orphan{% endif %}
    from checked
)
    {%- endset -%}
with {{ keyed if plan.set_flags or rejudge else lakemill.inlined(keyed) }},

touched as (
    {{ new_rows }}
    {%- if rejudge %}
    -- a referenced table changed: rows that fail now, and rows that failed before
    union all
    select _row from keyed where _is_orphan
    union all
    select _row from {{ lakemill.relation_in('ops', 'violations') }} where model = {{ lakemill.literal(plan.domain ~ '__' ~ plan.name) }}
    {%- endif %}
    {%- for flag in plan.set_flags %}
    {{ lakemill.sql_comment(flag.label) }}
    union all
    select _row from keyed where _value_{{ flag.number }} in ({{ lakemill.shared_values(plan, flag, 'keyed') }})
    {%- endfor %}
),

touched_keys as (
    select {{ key }} from keyed where _row in (select _row from touched)
)

select _row from keyed semi join touched_keys using ({{ key }})
union all
select _row from touched
{%- endmacro %}


{# The values of a `unique` rule that more than one key has ever held. #}
{% macro shared_values(plan, flag, relation) -%}
select _value_{{ flag.number }} from {{ relation }} group by _value_{{ flag.number }} having
    {%- for part in plan.key %} {{ 'or ' if not loop.first }}min({{ part }}) <> max({{ part }}){% endfor %}
{%- endmacro %}


{# Partial updates: a null takes the key's last value, back to its last delete. Rules then see the whole row. #}
{% macro filled_forward(plan, arrivals) -%}
    {%- set fixed = (plan.key_columns + plan.order) | map(attribute='name') | list -%}
    {%- set order = [] -%}
    {%- for column in plan.order %}{% do order.append('_order_' ~ loop.index) %}{% endfor -%}
    {%- set order = (order + ['_sequence', '_load', '_row']) | join(' nulls first, ') -%}
with changes as (
{{ arrivals }}
),

{{ plan.cleansed }},

placed as (
    select
        _row, _sequence, _load, _is_delete,
        {%- for column in plan.order %}
        {{ lakemill.inherited_order(lakemill.sortable(column.sql, column, plan), plan.key | join(', ')) }} as _order_{{ loop.index }},
        {%- endfor %}
        min(_row) over (partition by {{ plan.key | join(', ') }}) as _key
    from ready
    where _has_key
),

lives as (
    select
        _row as _placed_row,
        _key,
        row_number() over (partition by _key order by {{ order }}) as _place,
        count(case when _is_delete then 1 end) over (
            partition by _key order by {{ order }} rows between unbounded preceding and 1 preceding
        ) as _life
    from placed
)

select
    _row, _op, _load, _loaded_at, _source, _origin, _sequence, _fault
    {%- for column in plan.columns.values() %},
    {% if column.name not in fixed -%}
        {{ lakemill.last_known(column.sql) }} over (partition by coalesce(_key, _row), _life order by _place) as {{ column.sql }}
    {%- else %}{{ column.sql }}{% endif %}
    {%- endfor %}
from changes
left join lives on _row = _placed_row
{%- endmacro %}


{# A change with no order of its own, such as a bare delete, comes after those that arrived before it. #}
{% macro inherited_order(value, key) -%}
    coalesce({{ value }}, max({{ value }}) over (partition by {{ key }} order by _sequence nulls first, _load))
{%- endmacro %}
