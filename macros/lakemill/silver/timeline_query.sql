{#
    One row for each event of a contested key, with what came of it. An event is sound when it passes the rules that
    look at its row alone. The key stands at its last sound event that also passes the rules about other rows. If none
    does, its last sound event is withheld, and only the closed versions before it are published.
#}
{% macro timeline_query(plan, judged, contested) -%}
    {%- set blocking = lakemill.any_flag(plan, ['unique', 'self'], ['quarantine', 'drop', 'fail']) -%}
    {%- set uniques = plan.set_flags | selectattr('scope', 'eq', 'unique') | rejectattr('action', 'eq', 'warn')
        | list -%}
with {{ lakemill.timeline_events(plan, judged, contested) }},

{% if plan.set_flags -%}
candidates as (
    select
        *,
        _is_sound and not _is_delete
        and _place = max(case when _is_sound and not _is_orphan then _place end) over (partition by _key) as _is_candidate
    from placed
),

rivalled as (
    select
        candidates.*
        {%- for flag in plan.set_flags %},
        {{ lakemill.sql_comment(flag.label) }}
        {% if flag.scope == 'self' -%}
        _value_{{ flag.number }} is not null and _known_{{ flag.number }} is null
        {%- else %}{{ lakemill.held_by_another(flag, '_is_candidate') }}{% endif %} as {{ flag.sql }}
        {%- endfor %}
    from candidates
    {%- for flag in plan.set_flags if flag.scope == 'self' %}
    left join (
        select distinct _among_{{ flag.number }} as _known_{{ flag.number }} from candidates where _is_candidate
    ) as known_{{ flag.number }} on _value_{{ flag.number }} = _known_{{ flag.number }}
    {%- endfor %}
),

{% endif -%}
settled as (
    select
        *,
        max(_place) over (partition by _key) as _end_place,
        max(case when _row is null then _place end) over (partition by _key) as _gone_place,
        coalesce(
            max(case when _is_sound and not (_is_orphan or {{ blocking }}) then _place end) over (partition by _key),
            max(case when _is_sound then _place end) over (partition by _key),
            0
        ) as _last_place
    from {{ 'rivalled' if plan.set_flags else 'placed' }}
),

{% if uniques -%}
-- Two keys may have fallen back to older versions that share a value.
collided as (
    select
        *
        {%- for flag in uniques %},
        _is_sound and _place = _last_place and {{ lakemill.held_by_another(
            flag, '_is_sound and _place = _last_place and not (_is_orphan or ' ~ blocking ~ ')'
        ) }} as _collides_{{ flag.number }}
        {%- endfor %}
    from settled
),

{% endif -%}
decided as (
    select
        *,
        _is_sound and _place = _last_place and (
            _is_orphan or {{ blocking }}{% for flag in uniques %} or _collides_{{ flag.number }}{% endfor %}
        ) as _is_withheld
    from {{ 'collided' if uniques else 'settled' }}
){{ ',\n\n' ~ lakemill.history_versions(plan) if plan.has_history }}

select
    _row as _event_row,
    _place = max(_place) over (partition by _key, _row) as _is_last_event,
    _place = _end_place and not (_is_delete or _is_copy) as _is_latest,
    _place >= _last_place as _is_judged,
    _is_copy,
    _is_conflict,
    _gone_load is null and (_place > _last_place or _is_withheld) as _is_open,
    _is_sound and not _is_withheld and _place {{ '<=' if plan.has_history else '=' }} _last_place as _is_applied,
    _gone_place = _end_place as _is_key_gone,
    {%- if plan.watched_flags %}
    -- on one latest row of each live key that has no current row
    _place = _end_place and not _is_delete
    and row_number() over (partition by _key order by _place desc, _is_delete, _row) = 1
    and not bool_or(_is_sound and _place = _last_place and not (_is_delete or _is_withheld)) over (partition by _key)
        as _is_unpublished,
    {%- endif %}
    {%- for flag in plan.set_flags %}
    {{ flag.sql }}{{ ' or _collides_' ~ flag.number if flag in uniques }} as {{ flag.sql }},
    {%- endfor %}
    {%- if plan.has_history %}
    _valid_from, _valid_to, _start_unknown,
    _version_key is not null and not (_is_delete or _is_withheld) as _is_published
from decided
left join versions on _key = _version_key and _place = _version_place and _is_sound
    {%- else %}
    _is_sound and _place = _last_place and not (_is_delete or _is_withheld) as _is_published
from decided
    {%- endif %}
{%- endmacro %}


{% macro held_by_another(flag, holds) -%}
    {%- set holder = '(case when ' ~ holds ~ ' then _key end) over (partition by _value_' ~ flag.number ~ ')' -%}
    _value_{{ flag.number }} is not null and coalesce(min{{ holder }} <> _key or max{{ holder }} <> _key, false)
{%- endmacro %}


{#
    CTEs that end in `versions`. A run of events with the same tracked values is one version: it starts with the first
    and shows the last. It starts at the event's own time if that moved, else at its load. Versions that would start
    together are set a microsecond apart, so each has a time at which it is the valid one.
#}
{% macro history_versions(plan) -%}
    {%- set in_order = 'partition by _key order by _place' -%}
    {%- set earlier = 'over (' ~ in_order ~ ' rows between unbounded preceding and 1 preceding)' -%}
steps as (
    select
        _key, _place, _time,
        {{ lakemill.micros_of('_at') }} as _load_time,
        lag(_tracked) over ({{ in_order }}) is distinct from _tracked as _opens,
        coalesce(_time > max(_time) {{ earlier }}, _time is not null) as _moved
    from decided
    where _is_sound and _place <= _last_place
),

numbered as (
    select *, count(case when _opens then 1 end) over ({{ in_order }}) as _run
    from steps
),

runs as (
    select
        _key, _run,
        max(_place) as _place,
        max(case when _opens then _load_time end) as _load_time,
        max(case when _opens and _moved then _time when _opens then _load_time end) as _start,
        bool_or(_opens and _moved) as _moved
    from numbered
    where _run > 0
    group by _key, _run
),

started as (
    select *, case when _start <= max(_start) {{ earlier }} then _load_time else _start end as _earliest
    from runs
),

spaced as (
    select *, _run + max(_earliest - _run) over ({{ in_order }}) as _from
    from started
),

versions as (
    select
        _key as _version_key,
        _place as _version_place,
        {{ lakemill.instant_of('_from') }} as _valid_from,
        {{ lakemill.instant_of('lead(_from) over (' ~ in_order ~ ')') }} as _valid_to,
        _run = 1{{ '' if plan.is_dated_by_cursor else ' and not _moved' }} as _start_unknown
    from spaced
)
{%- endmacro %}
