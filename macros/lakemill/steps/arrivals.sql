{# The rows of bronze under their published names, as they arrived. #}
{% macro arrivals_query(plan) %}
    {% set faults, lines = [], [] %}
    {% for column in plan.columns.values() %}
        {% set value = lakemill.arrived_value(plan, column) %}
        {% do lines.append(value if value == column.sql else value ~ ' as ' ~ column.sql) %}
        {# A path into broken JSON would pass for an absent one. #}
        {% for pick in column.picks or [] if pick.path and pick.type == 'text' %}
            {% set fault = "case when _op <> 'delete' and " ~ lakemill.is_broken_json(lakemill.quote_name(pick.column)) ~ ' then '
                ~ lakemill.literal(pick.field ~ ' is not valid JSON') ~ ' end' %}
            {% do faults.append(fault) if fault not in faults %}
        {% endfor %}
    {% endfor %}
    {% set fault = 'coalesce(_fault, ' ~ faults | join(', ') ~ ') as _fault' if faults else '_fault' %}
    {% do return(
        '    select\n        ' ~ (['_row, _op, _load, _loaded_at, _source, _origin, _sequence, ' ~ fault] + lines) | join(',\n        ')
        ~ '\n    from ' ~ plan['from'] ~ "\n    where _op <> 'retract' and " ~ lakemill.source_in(plan.feeds | map(attribute='source') | list)
    ) %}
{% endmacro %}


{# A field that changed its name or type has several picks. A marker says whether its column's value came typed. #}
{% macro arrived_value(plan, column) %}
    {% set type = column.arrives_as or 'text' %}
    {% set ways = {} %}
    {% for feed in plan.feeds %}
        {% set values = [] %}
        {% for pick in column.picks or [] if pick.source == feed.source and pick.column %}
            {% set stored = lakemill.quote_name(pick.column) %}
            {% do values.append(
                'case when ' ~ stored ~ ' is not null then ' ~ ('false' if pick.path or pick.type == 'text' else 'true') ~ ' end'
                if column.is_marker else lakemill.json_at(stored, pick.path) if pick.path
                else stored if pick.type == type else lakemill.as_text(stored, pick.type)
            ) %}
        {% endfor %}
        {% do ways.setdefault(
            'coalesce(' ~ values | join(', ') ~ ')' if values | length > 1 else values[0] if values else lakemill.null_of(type), []
        ).append(feed.source) %}
    {% endfor %}
    {% do return(lakemill.by_source(ways)) %}
{% endmacro %}


{# For each column that a source gained after its first load, SQL that is true of the rows that have it. #}
{% macro late_columns(plan, state) %}
    {% set late = {} %}
    {% for column in plan.stored.columns if state.added %}
        {% set conditions = [] %}
        {% for feed in plan.feeds %}
            {% set loads = [] %}
            {% for pick in column.picks or [] if pick.source == feed.source %}
                {% do loads.append(state.added.get(pick.source ~ ' ' ~ pick.get('name', ''), 0)) %}
            {% endfor %}
            {% if loads and loads | min %}
                {% do conditions.append('(_row >= ' ~ loads | min ~ ' * 68719476736 or _source <> ' ~ lakemill.literal(feed.source) ~ ')') %}
            {% endif %}
        {% endfor %}
        {% do late.update({column.name: conditions | join(' and ')}) if conditions %}
    {% endfor %}
    {% do return(late) %}
{% endmacro %}
