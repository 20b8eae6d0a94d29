{# The keys whose fate depends on more than one row. Most keys have one row, and skip the timeline. #}
{% macro contested_keys(plan, judged) -%}
    select {{ plan.key | join(', ') }}, min(_row) as _key
    from {{ judged }}
    {%- for flag in plan.set_flags if flag.scope == 'unique' %}
    left join (
        select _value_{{ flag.number }} as _shared_{{ flag.number }} from ({{ lakemill.shared_values(plan, flag, judged) }}) as shared
    ) as shared_{{ flag.number }} on _value_{{ flag.number }} = _shared_{{ flag.number }}
    {%- endfor %}
    where _has_key
    group by {{ plan.key | join(', ') }}
    {%- if not plan.set_flags | selectattr('scope', 'eq', 'self') | list %}
    having count(*) > 1{{ ' or count(_gone_load) > 0' if plan.key_columns }}
        {%- for flag in plan.set_flags %} or count(_shared_{{ flag.number }}) > 0{% endfor %}
    {%- endif %}
{%- endmacro %}


{# All that the timeline knows of a judged row and its `_key`, as pairs of name and SQL. #}
{% macro timeline_facts(plan) %}
    {% set published, tracked = [], [] %}
    {% for name, type in plan.types %}
        {% set column = {'sql': plan.columns[name].sql, 'type': type} %}
        {% do published.append(column) %}
        {% do tracked.append(column) if name not in plan.untracked %}
    {% endfor %}
    {% for flag in plan.flags if flag.scope == 'row' %}{% do published.append({'sql': flag.sql, 'type': 'boolean'}) %}{% endfor %}
    {% set snapshots = plan.feeds | selectattr('is_snapshot') | map(attribute='source') | list %}
    {% set facts = [] %}
    {% for name in ['_key', '_row', '_gone_load', '_gone_at', '_load', '_loaded_at', '_sequence', '_is_delete'] + lakemill.set_values(plan) %}
        {% do facts.append([name, name]) %}
    {% endfor %}
    {% for column in plan.order %}
        {% do facts.append(['_by_' ~ loop.index, lakemill.inherited_order(lakemill.sortable('_order_' ~ loop.index, column, plan), '_key')]) %}
    {% endfor %}
    {% set instant = lakemill.order_instant(plan) if plan.has_history else none %}
    {% do return(facts + [
        ['_is_snapshot', 'false' if not snapshots else 'true' if snapshots | length == plan.feeds | length else lakemill.source_in(snapshots)],
        ['_is_bad', lakemill.any_flag(plan, ['row'], ['quarantine', 'fail'])],
        ['_is_dropped', lakemill.any_flag(plan, ['row'], ['drop'])],
        ['_is_orphan', lakemill.any_flag(plan, ['other'], ['quarantine', 'drop', 'fail'])],
        ['_content', 'case when _is_delete then 0 else ' ~ lakemill.digest_of(published) ~ ' end'],
        ['_tracked', 'case when not _is_delete then ' ~ lakemill.digest_of(tracked) ~ ' end' if plan.has_history else '0'],
        ['_time', lakemill.micros_of(instant) if instant else 'cast(null as bigint)'],
    ]) %}
{% endmacro %}


{# The columns that rules about other rows of the table compare. #}
{% macro set_values(plan) %}
    {% set values = [] %}
    {% for flag in plan.set_flags %}
        {% do values.extend(['_value_' ~ flag.number] + (['_among_' ~ flag.number] if flag.scope == 'self' else [])) %}
    {% endfor %}
    {% do return(values) %}
{% endmacro %}


{#
    CTEs that end in `placed`: what happened to each contested key, with `_place` counting its events in order.

    Rows are ordered by rank, within an epoch. A new epoch starts at each load of a snapshot, and at each load that
    retracts the key's top row without bringing a better one. There the best surviving row counts again, or, if none
    survives, the key is gone. A row that ranks below the survivors is buried: it was never the key's state.

    With no `contested`, `judged` holds the facts of those keys' rows already.
#}
{% macro timeline_events(plan, judged, contested) -%}
    {%- set facts = ['_is_delete', '_is_bad', '_is_dropped', '_is_orphan', '_content', '_tracked', '_time',
        '_gone_load'] -%}
    {#- This shares one sort with `_place`, as a partition by all three would not. -#}
    {%- set among_ties = 'partition by _key order by _epoch, _rank range between current row and current row' -%}
    {%- set values = lakemill.set_values(plan) -%}
{% if contested -%}
contested as (
    {{ contested }}
),

{% endif -%}
changes as (
    select
        {%- for name, sql in lakemill.timeline_facts(plan) %}
        {{ sql ~ ' as ' if contested and sql != name else '' }}{{ name }}{{ '' if loop.last else ',' }}
        {%- endfor %}
    from {{ judged }}
    {%- if contested %}
    inner join contested using ({{ plan.key | join(', ') }})
    {%- endif %}
),

ranked as (
    select
        *,
        dense_rank() over (
            partition by _key
            order by {% for column in plan.order %}_by_{{ loop.index }} nulls first, {% endfor -%}
                _sequence nulls first, case when _is_snapshot then 0 else _load end
        ) as _rank
    from changes
),

turns as (
    select _key, _gone_load as _turn, _gone_at as _turn_at from ranked where _gone_load is not null
    union
    select _key, _load, _loaded_at from ranked where _is_snapshot
),

standings as (
    select
        turns._key, _turn, _turn_at,
        bool_or(_is_snapshot) as _is_snapshot,
        max(case when _gone_load = _turn then _rank end) as _lost,
        max(case when _gone_load is null or _gone_load > _turn then _rank end) as _top,
        max(case when _load < _turn and (_gone_load is null or _gone_load > _turn) then _rank end) as _survivor
    from turns
    inner join ranked
        on turns._key = ranked._key and _load <= _turn and coalesce(_gone_load, _turn) >= _turn
    group by turns._key, _turn, _turn_at
),

epochs as (
    select
        _key as _epoch_key, _turn, _turn_at, _top, _survivor,
        lead(_turn) over (partition by _key order by _turn) as _next_turn
    from standings
    where _is_snapshot or _top is null or _lost >= _top
),

events as (
    select
        _key, _row, _rank, _loaded_at as _at, {{ (facts + values) | join(', ') }},
        case when _rank < _survivor then -1 else coalesce(_turn, 0) end as _epoch
    from ranked
    left join epochs on _key = _epoch_key and _load >= _turn and _load < coalesce(_next_turn, _load + 1)
    union all
    select _key, _row, _rank, _turn_at, {{ (facts + values) | join(', ') }}, _turn
    from ranked
    inner join epochs
        on _key = _epoch_key and _rank = _top and _load < _turn and coalesce(_gone_load, _turn + 1) > _turn
    union all
    select _epoch_key, null, 0, _turn_at, true, false, false, false, 0, null, null, null, {{ 'null, ' * values | length }}_turn
    from epochs
    where _top is null
),

compared as (
    select
        *,
        dense_rank() over (partition by _key order by _epoch, _rank) as _place,
        row_number() over (partition by _key, _epoch, _rank, _content order by _row) > 1 as _is_copy,
        not _is_dropped and _epoch >= 0
        and min(case when not _is_dropped then _content end) over ({{ among_ties }})
        <> max(case when not _is_dropped then _content end) over ({{ among_ties }}) as _is_conflict
    from events
),

placed as (
    select
        *,
        _epoch >= 0 and not (_is_copy or _is_conflict or _is_bad or _is_dropped) as _is_sound
    from compared
)
{%- endmacro %}


{# The first `order_by` column as an instant, if it is a time. #}
{% macro order_instant(plan) %}
    {% set type = plan.order[0].type if plan.order else '' %}
    {% if type not in ('date', 'timestamp', 'timestamptz') %}{% do return(none) %}{% endif %}
    {% set ways = {} %}
    {% for feed in plan.feeds %}
        {% do ways.setdefault(lakemill.convert('_order_1', type, 'timestamptz', none, feed.timezone), []).append(feed.source) %}
    {% endfor %}
    {% do return(lakemill.by_source(ways)) %}
{% endmacro %}
