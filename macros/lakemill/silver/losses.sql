{#
    A query of one row: how many current rows and closed versions the table has, and how many the build takes away. A
    row is lost when its key is left with fewer, so one that a later change replaces is not.
#}
{% macro losses_query(plan, judged, published) -%}
    {%- set was_current = '_is_current' if '_is_current' in plan.state.built.get('types', []) | map('first') | list else 'true' -%}
    {%- set key = (plan.key + ['_gone_load', '_row']) | unique | list -%}
select * from (
    select count(case when {{ was_current }} then 1 end) as had_current, count(case when not {{ was_current }} then 1 end) as had_closed
    from {{ plan.relation }}
) as had cross join (
    select
        coalesce(sum(greatest(_current, 0)), 0) as lost_current,
        coalesce(sum(greatest(_closed, 0)), 0) as lost_closed,
        coalesce(sum(_current), 0) as net_current,
        coalesce(sum(_closed), 0) as net_closed,
        coalesce(sum(case when _was_retracted then greatest(_current, 0) end), 0) as lost_at_source
    from (
        select
            sum(case when _was then _side else 0 end) as _current,
            sum(case when _was then 0 else _side end) as _closed,
            bool_or(_side = 1 and _gone_load > {{ plan.state.built.get('load', 0) }}) as _was_retracted
        from (
            select _row as _side_row, {{ was_current }} as _was, 1 as _side from {{ plan.relation }}
            {%- if not plan.is_rebuild %} where {{ lakemill.among_rows('_row', plan.ids) if 'ids' in plan else '_row in (select _row from ' ~ judged ~ ')' }}{% endif %}
            union all
            select _row, {{ '_is_current' if plan.has_history else 'true' }}, -1 from ({{ published }}) as published
        ) as sides
        left join (select {{ key | join(', ') }} from {{ judged }}) as keyed on _side_row = _row
        group by {{ plan.key | join(', ') }}, case when _row is null then _side_row end
    ) as by_key
) as lost
{%- endmacro %}


{# Why the loss in a row of counts is too large to publish unasked, or nothing. An edit of the rules may lose any. #}
{% macro hold_reason(plan, row) %}
    {% for part, noun in [['current', 'current rows'], ['closed', 'closed versions']] if not (plan.is_accepted or plan.may_shrink) %}
        {% set had, net = row['had_' ~ part] | int, row['net_' ~ part] | int %}
        {% set loss = net if not plan.is_deliberate else [net, row.lost_at_source | int] | min if part == 'current' else 0 %}
        {% if loss > 0 and (loss == had or (loss > 100 and loss * 2 > had)) and (part == 'current' or plan.is_rebuild) %}
            {% do return('it would lose ' ~ net ~ ' of its ' ~ had ~ ' ' ~ noun) %}
        {% endif %}
    {% endfor %}
    {% do return('') %}
{% endmacro %}


{% macro removal_notices(row) %}
    {% set parts = [] %}
    {% for count, noun in [[row.lost_current | int, 'current row'], [row.lost_closed | int, 'closed version']] if count %}
        {% do parts.append(count ~ ' ' ~ noun ~ ('' if count == 1 else 's')) %}
    {% endfor %}
    {% do return(['removed ' ~ parts | join(' and ')] if parts else []) %}
{% endmacro %}
