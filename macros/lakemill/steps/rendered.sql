{#
    A plan with what its rules render to: `arrivals`, `cleansed` (the CTEs from `changes` to `ready`), `checked`, its
    `flags`, and the `types` that it publishes. `late` has, for a column that its source gained, the rows that have it.
#}
{% macro rendered(stored, bronze, late={}) %}
    {% set plan = {} %}
    {% do plan.update(stored) %}
    {% do plan.update({
        'stored': stored, 'from': bronze, 'late': late, 'columns': {}, 'published': [], 'types': [], 'masked': {},
        'key_columns': [], 'key': [], 'order': [], 'flags': [], 'leftovers': [], 'exempt': {},
    }) %}
    {% for line in stored.masks %}{% do plan.masked.setdefault(line.column, []).append(line) %}{% endfor %}
    {% for line in stored.columns %}
        {% set column = {'sql': lakemill.quote_name(line.name), 'losses': []} %}
        {% do column.update(line) %}
        {% do plan.columns.update({line.name: column}) %}
        {% if not line.is_hidden %}
            {% do plan.published.append(column) %}
            {% do plan.types.append([line.name, 'text' if line.name in plan.masked else line.type]) %}
        {% endif %}
    {% endfor %}
    {% for name in stored.key %}
        {% do plan.key_columns.append(plan.columns[name]) if name != '_source' %}
        {% do plan.key.append(name if name == '_source' else plan.columns[name].sql) %}
    {% endfor %}
    {% do plan.key.append('_row') if not plan.key %}
    {% for line in stored.order %}{% do plan.order.append(dict(plan.columns[line.name], is_loose=line.is_loose)) %}{% endfor %}

    {% do plan.update({'arrivals': lakemill.arrivals_query(plan), 'cleansed': lakemill.cleansing_steps(plan)}) %}
    {% do plan.update({'checked': lakemill.checked_step(plan), 'set_flags': [], 'watched_flags': [], 'limited_flags': []}) %}
    {% for flag in plan.flags %}
        {% do plan.set_flags.append(flag) if flag.scope in ['unique', 'self'] %}
        {% do plan.watched_flags.append(flag) if flag.limit or flag.scope == 'other' %}
        {% do plan.limited_flags.append(flag) if flag.limit or flag.action == 'fail' %}
    {% endfor %}
    {% do return(plan) %}
{% endmacro %}


{# What the macro of a line's rule gives, as a dict. Plain SQL is its `sql`. #}
{% macro apply_rule(plan, line, sql=none) %}
    {% set rule = {
        'name': line.rule, 'argument': '', 'value': '', 'arguments': [], 'timezone': plan.timezone, 'plan': plan,
        'columns': plan.columns, 'place': plan.domain ~ '_rules.csv, ' ~ line.label,
    } %}
    {% do rule.update(line) %}
    {% set column = {'name': line.column, 'sql': sql or plan.columns[line.column].sql, 'type': line.type} if line.column else none %}
    {% set result = (plan.own[line.macro] if line.macro in plan.own else lakemill[line.macro])(column, rule) %}
    {% if result is string %}{% do return({'sql': result | trim}) %}{% endif %}
    {% if result.type and result.type != (line.gives or line.type) %}
        {% do lakemill.refuse(rule, 'the macro gives a ' ~ result.type ~ '. Add gives = "' ~ result.type ~ '" to its catalogue entry.') %}
    {% endif %}
    {% do return(result) %}
{% endmacro %}


{# One way in which a row can fail. #}
{% macro add_flag(plan, line, scope='row') %}
    {% set number = plan.flags | length + 1 %}
    {% set flag = {
        'number': number, 'sql': '_failed_' ~ number, 'label': line.label, 'action': line.action or 'quarantine',
        'limit': line.limit or none, 'scope': scope, 'is_quiet': line.is_quiet or false,
    } %}
    {% do plan.flags.append(flag) %}
    {% do return(flag) %}
{% endmacro %}


{# SQL that is true when any flag of these scopes and actions is raised. #}
{% macro any_flag(plan, scopes, actions) %}
    {% set names = [] %}
    {% for flag in plan.flags if flag.scope in scopes and flag.action in actions %}{% do names.append(flag.sql) %}{% endfor %}
    {% do return('(' ~ (names | join(' or ') or 'false') ~ ')') %}
{% endmacro %}


{% macro source_in(sources) -%}
    _source in ({% for name in sources %}{{ lakemill.literal(name) }}{{ '' if loop.last else ', ' }}{% endfor %})
{%- endmacro %}


{# `ways` maps SQL to the sources that take it. #}
{% macro by_source(ways) %}
    {% set branches = [] %}
    {% for sql, sources in ways.items() %}{% do branches.append('when ' ~ lakemill.source_in(sources) ~ ' then ' ~ sql) if ways | length > 1 %}{% endfor %}
    {% do return('case ' ~ branches | sort | join('\n            ') ~ ' end' if branches else ways | list | first) %}
{% endmacro %}
