{#
    Each judged row with what came of it, as a subquery named `outcomes`. A row that is not in the timeline is its
    key's only one. Rules about other rows do not apply to closed versions.
#}
{% macro outcomes(plan, judged, timeline) -%}
    {%- set dropping = lakemill.any_flag(plan, ['other', 'unique', 'self'], ['drop']) -%}
    {%- set failing = lakemill.any_flag(plan, ['row', 'other', 'unique', 'self'], ['quarantine', 'fail']) -%}
(
    select
        *,
        case
            when _is_copy then 'duplicate'
            when {{ lakemill.any_flag(plan, ['row'], ['drop']) }} or (_is_open and {{ dropping }}) then 'dropped'
            when _is_open and (_is_conflict or {{ failing }}) then 'quarantined'
            when _is_applied then 'applied'
            else 'superseded'
        end as _outcome
    from (
        select
            _row, _load, _gone_load, _fault,
            {%- for column in plan.published if not column.arrives_as or column.name in plan.maybe_absent %} {{ column.sql }},{% endfor %}
            {{ lakemill.raised_flags(plan, timeline) | join(', ') }},
            {%- for name, alone in [
                ('_is_copy', 'false'), ('_is_conflict', 'false'), ('_is_open', '_gone_load is null'),
                ('_is_applied', '_gone_load is null'), ('_is_latest', '_gone_load is null and not _is_delete'),
                ('_is_key_gone', 'true'),
            ] + (
                [('_is_unpublished', '_gone_load is null and not _is_delete and ' ~ lakemill.is_refused(plan))]
                if plan.watched_flags else []
            ) %}
            {{ 'case when _event_row is null then ' ~ alone ~ ' else ' ~ name ~ ' end' if timeline else alone }} as {{ name }}{{ ',' if not loop.last }}
            {%- endfor %}
        from {{ judged }}
        {%- if timeline %}
        left join {{ timeline }} on _row = _event_row and _is_last_event
        {%- endif %}
    ) as fates
) as outcomes
{%- endmacro %}


{% macro raised_flags(plan, timeline) %}
    {% set lines = [] %}
    {% for flag in plan.flags %}
        {% do lines.append(flag.sql if flag.scope == 'row' else lakemill.raised(flag, timeline) ~ ' as ' ~ flag.sql) %}
    {% endfor %}
    {% do return(lines) %}
{% endmacro %}


{% macro raised(flag, timeline) -%}
    {%- if flag.scope == 'row' or (flag.scope == 'other' and not timeline) -%}
        {{ flag.sql }}
    {%- elif flag.scope == 'other' -%}
        ({{ flag.sql }} and coalesce(_is_judged, true))
    {%- else -%}
        {{ 'coalesce(' ~ flag.sql ~ ' and _is_judged, false)' if timeline else 'false' }}
    {%- endif -%}
{%- endmacro %}


{% macro is_refused(plan) %}
    {% do return(lakemill.any_flag(plan, ['row', 'other'], ['quarantine', 'drop', 'fail'])) %}
{% endmacro %}


{# The rows to publish, as {names, query}. #}
{% macro published_rows(plan, judged, timeline) %}
    {% set warnings, conditions = [], [] %}
    {% for flag in plan.flags if flag.action == 'warn' %}
        {% do conditions.append(lakemill.raised(flag, timeline)) %}
        {% do warnings.append('case when ' ~ conditions[-1] ~ ' then ' ~ lakemill.literal(flag.label) ~ ' end') %}
    {% endfor %}
    {% set own = {'_warnings': lakemill.list_of([]) if not warnings
        else 'case when ' ~ conditions | join(' or ') ~ ' then ' ~ lakemill.list_of(warnings) ~ ' else ' ~ lakemill.list_of([])
        ~ ' end'} %}
    {% do own.clear() if plan.layer == 'gold' and not warnings %}
    {% if plan.has_history %}
        {% set instant = lakemill.order_instant(plan) %}
        {% set alone = {
            '_valid_from': 'coalesce(' ~ instant ~ ', _loaded_at)' if instant else '_loaded_at',
            '_valid_to': '_gone_at',
            '_is_current': 'true',
            '_start_unknown': '_order_1 is null' if instant and not plan.is_dated_by_cursor else 'true',
        } %}
        {% for name, value in alone.items() %}
            {% set placed = '_valid_to is null' if name == '_is_current' else name %}
            {% do own.update(
                {name: 'case when _event_row is null then ' ~ value ~ ' else ' ~ placed ~ ' end' if timeline else value}
            ) %}
        {% endfor %}
    {% endif %}
    {% set names = plan.published | map(attribute='sql') | list %}
    {% set traced = ['_source', '_row', '_loaded_at'] if plan.layer == 'silver' else [] %}
    {% set is_good = '_gone_load is null and not _is_delete and not ' ~ lakemill.is_refused(plan) %}
    {% set query -%}
select
    {%- for name in names + traced %}
    {{ name }}{{ ',' if own or not loop.last }}
    {%- endfor %}
    {%- for name, value in own.items() %}
    {{ value }} as {{ name }}{{ ',' if not loop.last }}
    {%- endfor %}
from {{ judged }}
{% if timeline -%}
left join {{ timeline }} on _row = _event_row
where case when _event_row is null then {{ is_good }} else _is_published end
{%- else -%}
where {{ is_good }}
{%- endif %}
    {%- endset %}
    {% do return({'names': names + traced + own | list, 'query': query}) %}
{% endmacro %}


{# The rows to quarantine, as they arrived, as {names, query}. `from_load` is the earliest load to take. #}
{% macro quarantined_rows(plan, outcomes_sql, from_load) %}
    {% set own = [['_source', 'text'], ['_origin', 'text'], ['_row', 'integer'], ['_loaded_at', 'timestamptz'], ['_errors', 'list']] %}
    {% set names = plan.published | map(attribute='sql') | list + own | map('first') | list %}
    {% set lines = [] %}
    {% if from_load is none %}
        {% for column in plan.published %}{% do lines.append([column.name, 'text']) %}{% endfor %}
        {% do return({'names': names, 'query': lakemill.no_rows(lines + own)}) %}
    {% endif %}

    {% for column in plan.published %}
        {% set text = lakemill.as_text('outcomes.' ~ column.sql, plan.types[loop.index0][1]) if not column.arrives_as
            else lakemill.as_text('arrived.' ~ column.sql, column.arrives_as) %}
        {% set is_masked = column.name in plan.masked and column.arrives_as %}
        {% set shown = (lakemill.masked_text(plan, column, text, true) if is_masked else text) | trim %}
        {# In a record that could not be read, a secret may have slid into any column. #}
        {% do lines.append(
            ('case when outcomes._fault is null then ' ~ shown ~ ' end' if plan.masked else shown) ~ ' as ' ~ column.sql
        ) %}
    {% endfor %}
    {% set query -%}
select
    {{ lines | join(',\n    ') }},
    arrived._source, arrived._origin, arrived._row, arrived._loaded_at,
    {{ lakemill.errors_of(plan) }} as _errors
from {{ outcomes_sql }}
inner join (
{{ plan.arrivals }} and _load >= {{ from_load }}
) as arrived on outcomes._row = arrived._row
where _outcome = 'quarantined'
    {%- endset %}
    {% do return({'names': names, 'query': query}) %}
{% endmacro %}


{# Why a row of `outcomes` is quarantined, as a list. #}
{% macro errors_of(plan) %}
    {% set errors = ["case when _is_conflict then 'duplicate_key' end"] %}
    {% for flag in plan.flags if flag.action in ('quarantine', 'fail') %}
        {% do errors.append(
            "'unreadable: ' || outcomes._fault" if flag.label == 'unreadable'
            else 'case when ' ~ flag.sql ~ ' then ' ~ lakemill.literal(flag.label) ~ ' end'
        ) %}
    {% endfor %}
    {% do return(lakemill.list_of(errors)) %}
{% endmacro %}
