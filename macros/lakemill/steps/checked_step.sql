{#
    The CTE `checked`, which follows `ready`: every flag of every row, and the published columns after masking.
    A delete passes no checks, nor does a record that could not be read.
#}
{% macro checked_step(plan) %}
    {% set verdicts, joins, extras = [], [], [] %}
    {% for flag in plan.flags %}{% do verdicts.append([flag, flag.sql]) %}{% endfor %}
    {% for line in plan.checks %}
        {% set result = lakemill.apply_rule(plan, line) %}
        {% set flag = lakemill.add_flag(plan, line, result.scope or 'row') %}
        {% set applies = ['(' ~ lakemill.cell_sql(line.when) ~ ')'] if line.when else [] %}
        {% for name in line.get('needs', [line.column]) if name in plan.late %}
            {% do applies.append(plan.late[name]) %}
            {% do plan.exempt.update({line.column: plan.late[name]}) if line.column %}
        {% endfor %}
        {% if result.value %}
            {# Compared with the table's other rows, once each key's current row is known. #}
            {% do extras.append(lakemill.sql_comment(line.label) ~ '\n        case when ' ~ (['_is_checked'] + applies) | join(' and ')
                ~ ' then ' ~ result.value ~ ' end as _value_' ~ flag.number) %}
            {% do extras.append(result.among ~ ' as _among_' ~ flag.number) if result.among %}
        {% else %}
            {# A value that was lost is reported once, and not again as missing. #}
            {% for loss in (plan.columns[line.column].losses if line.column else []) if loss.action != 'warn' %}
                {% do applies.append('not ' ~ loss.sql) %}
            {% endfor %}
            {% do verdicts.append([flag, (applies + ['not (' ~ result.sql ~ ')']) | join(' and ')]) %}
            {% do joins.append(result.join) if result.join %}
        {% endif %}
    {% endfor %}

    {% set lines = ['_row, _load, _loaded_at, _source, _sequence, _fault, _is_delete, _has_key'] %}
    {% for column in plan.published %}
        {% do lines.append(
            lakemill.sql_comment(plan.masked[column.name][-1].label) ~ '\n        '
            ~ lakemill.masked_text(plan, column, lakemill.as_text(column.sql, column.type)) ~ ' as ' ~ column.sql
            if column.name in plan.masked else column.sql
        ) %}
    {% endfor %}
    {% for column in plan.order %}
        {% do lines.append(column.sql ~ ' as _order_' ~ loop.index) %}
        {% if plan.key_columns and column.is_loose %}
            {% set label = column.name ~ ': order_by needs its type and format in the columns seed' %}
            {% do verdicts.append([lakemill.add_flag(plan, {'label': label, 'action': 'fail', 'is_quiet': true}), lakemill.defies_order(column.sql)]) %}
        {% endif %}
    {% endfor %}
    {% for flag, verdict in verdicts %}
        {% do lines.append(lakemill.sql_comment(flag.label) ~ '\n        coalesce(_is_checked and ' ~ verdict ~ ', false) as ' ~ flag.sql) %}
    {% endfor %}
    {% for column in plan.key_columns %}
        {% set explained = column.losses | rejectattr('action', 'eq', 'warn') | map(attribute='sql') | join(' or ') %}
        {% do lines.append(
            column.sql ~ ' is null and _fault is null'
            ~ (' and not coalesce(_is_checked and (' ~ explained ~ '), false)' if explained else '')
            ~ ' as ' ~ lakemill.add_flag(plan, {'label': column.name ~ ': null_key', 'is_quiet': true}).sql
        ) %}
    {% endfor %}
    {% do lines.append('_fault is not null as ' ~ lakemill.add_flag(plan, {'label': 'unreadable', 'is_quiet': true}).sql) %}

    {% do return(
        'checked as (\n    select\n        ' ~ (lines + extras) | join(',\n        ') ~ '\n    '
        ~ (['from ready'] + joins) | join('\n    ') ~ '\n)'
    ) %}
{% endmacro %}


{# A column's text under the first of its masks that applies. Quarantine masks it whatever the conditions. #}
{% macro masked_text(plan, column, text, always=false) %}
    {% set branches = [] %}
    {% for line in plan.masked[column.name] %}
        {% set hidden = lakemill.apply_rule(plan, line, text).sql %}
        {% if always or not line.when %}
            {% do return('case ' ~ branches | join(' ') ~ ' else ' ~ hidden ~ ' end' if branches else hidden) %}
        {% endif %}
        {% do branches.append('when ' ~ lakemill.cell_sql(line.when) ~ ' then ' ~ hidden) %}
    {% endfor %}
    {% do return('case ' ~ branches | join(' ') ~ ' else ' ~ text ~ ' end') %}
{% endmacro %}
