{#
    The CTEs that follow `changes`, one for each step of the plan's cleansing, and then `ready`. A flag that compares
    a step's result with its input is worked out in the CTE after that step.
#}
{% macro cleansing_steps(plan) %}
    {% set steps = [] %}
    {% for line in plan.cleansing %}
        {% if not steps or steps[-1].name != line.step %}
            {% do steps.append({'name': line.step, 'sets': {}, 'adds': [], 'keeps': [], 'then': [], 'joins': []}) %}
        {% endif %}
        {% do lakemill.add_to_step(plan, steps[-1], line) %}
    {% endfor %}

    {% set deleted = [] %}
    {% for feed in plan.feeds if feed.deleted_when %}
        {% do deleted.append(
            (lakemill.source_in([feed.source]) ~ ' and ' if plan.feeds | length > 1 else '') ~ '(' ~ lakemill.cell_sql(feed.deleted_when) ~ ')'
        ) %}
    {% endfor %}
    {% set is_delete = "_op = 'delete'" ~ (' or coalesce(' ~ deleted | join(' or ') ~ ', false)' if deleted else '') %}
    {% set has_key = plan.key_columns | map(attribute='sql') | join(' is not null and ') %}
    {% do steps.append({'name': 'ready', 'sets': {}, 'keeps': [], 'joins': [], 'adds': [
        ['_is_delete', '(' ~ is_delete ~ ')'],
        ['_is_checked', '(_fault is null and not (' ~ is_delete ~ '))'],
        ['_has_key', '(' ~ has_key ~ ' is not null)' if has_key else 'true'],
    ]}) %}

    {% set carried, ctes = ['_row', '_op', '_load', '_loaded_at', '_source', '_sequence', '_fault'], [] %}
    {% for step in steps %}
        {% set before = steps[loop.index0 - 1] if not loop.first else {'name': 'changes', 'then': []} %}
        {% set lines = [carried | join(', ')] %}
        {% for name, column in plan.columns.items() %}{% do lines.append(step.sets.get(name, column.sql)) %}{% endfor %}
        {% for name, value in before.then + step.adds + step.keeps %}{% do lines.append(value ~ ' as ' ~ name) %}{% endfor %}
        {% for name, value in before.then + step.adds %}{% do carried.append(name) %}{% endfor %}
        {% do ctes.append(
            step.name ~ ' as (\n    select\n        ' ~ lines | join(',\n        ') ~ '\n    '
            ~ (['from ' ~ before.name] + step.joins) | join('\n    ') ~ '\n)'
        ) %}
    {% endfor %}
    {% do return(ctes | join(',\n\n')) %}
{% endmacro %}


{% macro add_to_step(plan, step, line) %}
    {% set column = plan.columns[line.column] %}
    {% set result = lakemill.apply_rule(plan, line) if line.rule else lakemill.conversion(plan, line, column.sql) %}
    {% set applies = lakemill.cell_sql(line.when) if line.when else '' %}
    {% set given = lakemill.as_text('(' ~ result.sql ~ ')', line.gives) if line.is_mixed else result.sql %}
    {% set kept = 'null' if line.is_new else lakemill.as_text(column.sql, line.type) if line.is_mixed else column.sql %}
    {% set value = 'case when ' ~ applies ~ ' then ' ~ given ~ ' else ' ~ kept ~ ' end' if applies else given %}
    {% do step.sets.update({line.column: lakemill.sql_comment(line.label) ~ '\n        ' ~ value | trim ~ ' as ' ~ column.sql}) %}
    {% do step.joins.append(result.join) if result.join %}
    {% if result.fails or result.strict %}
        {% set flag = lakemill.add_flag(plan, line) %}
        {% do column.losses.append(flag) %}
        {% set before = '_before_' ~ flag.number %}
        {% if result.fails %}
            {% do step.adds.append([flag.sql, ('(' ~ applies ~ ') and ' if applies else '') ~ result.fails]) %}
        {% else %}
            {% set had_value = 'not (' ~ lakemill.is_blank(before) ~ ')' if line.type in ['text', 'json'] else before ~ ' is not null' %}
            {% do step.keeps.append([before, column.sql]) %}
            {% do step.then.append([flag.sql, 'case when ' ~ column.sql ~ ' is null then ' ~ had_value ~ ' else false end']) %}
        {% endif %}
    {% endif %}
{% endmacro %}


{# Sources of one table may differ in format and time zone, and a value that came typed has no format. #}
{% macro conversion(plan, line, sql) %}
    {% set ways, formats = {}, line.formats or {} %}
    {% set converter = lakemill.convert_exactly if line.is_exact else lakemill.convert %}
    {% for feed in plan.feeds %}
        {% set format = formats.get(feed.source, formats.get('')) %}
        {% do ways.setdefault(converter(sql, line.type, line.gives, format, feed.timezone), []).append(feed.source) %}
    {% endfor %}
    {% set value = lakemill.by_source(ways) %}
    {% if line.came_typed %}
        {% set plain = converter(sql, 'text', line.gives, none, plan.timezone) %}
        {% set value = 'case when ' ~ lakemill.quote_name(line.came_typed) ~ ' then ' ~ plain ~ '\n            else ' ~ value ~ ' end' %}
    {% endif %}
    {% do return({'sql': value, 'strict': line.gives != 'text'}) %}
{% endmacro %}
