{% macro is_tracing() %}
    {% do return(flags.WHICH == 'compile' and env_var('LAKEMILL_MODE', '') == 'trace') %}
{% endmacro %}


{#
    What a silver model compiles to for `lakemill erase` and `lakemill expire`: as JSON, the SQL that leads from bronze
    rows to their cleansed values and their fate. The caller fills in each `@name@`. No value that it seeks comes here.
#}
{% macro trace_of(plan) %}
    {% if not plan.has_rows %}{% do return('{}') %}{% endif %}
    {% set timeline = '@timeline@' if plan.key_columns or plan.set_flags else none %}
    {# Loading cannot count on silver being there, so each table that a lookup reads has an empty stand-in. #}
    {% set emptied = {} %}
    {% for line in plan.cleansing if line.model %}
        {% set read = plan.reads[line.model] %}
        {% set columns = read.columns.items() | list + ([['_is_current', 'boolean']] if read.has_history else []) %}
        {% do emptied.update({read.relation: '(' ~ lakemill.no_rows(columns) ~ ') as emptied'}) %}
    {% endfor %}
    {% do return(tojson({
        'bronze': plan['from'],
        'arrivals': plan.arrivals.rpartition('\n    from ' ~ plan['from'])[0],
        'cleansing': plan.cleansed,
        'lookups': emptied,
        'columns': lakemill.traced_columns(plan),
        'references': lakemill.traced_references(plan),
        'key': plan.stored.key,
        'order': lakemill.sortable('_order_1', plan.order[0], plan) if plan.order else '',
        'judged': lakemill.judged_query(plan, '@load@'),
        'timeline': lakemill.timeline_query(plan, '@judged@', lakemill.contested_keys(plan, '@judged@')) if timeline else '',
        'published': lakemill.published_rows(plan, '@judged@', timeline).query,
        'outcomes': lakemill.outcomes(plan, '@judged@', timeline),
    })) %}
{% endmacro %}


{# Each column as text: `clean` once cleansed, `raw` as it arrived, and `given` from what a person types. #}
{% macro traced_columns(plan) %}
    {% set traced = {} %}
    {% for name, column in plan.columns.items() %}
        {% set fields, clean, arrives_as = {}, lakemill.as_text(column.sql, column.type), column.arrives_as or 'text' %}
        {% for pick in column.picks or [] if pick.field != '_origin' and not column.is_marker %}
            {% set steps = [] %}
            {% for step in pick.path or [] %}{% do steps.append('[' ~ step ~ ']' if step is number else '."' ~ step ~ '"') %}{% endfor %}
            {% do fields.setdefault(pick.source, [pick.field, (steps | join).lstrip('.')]) %}
        {% endfor %}
        {% do traced.update({name: {
            'clean': clean,
            'raw': lakemill.as_text(column.sql, arrives_as),
            'given': lakemill.as_text('(' ~ lakemill.convert('_given', 'text', column.type, none, plan.timezone) ~ ')', column.type),
            'hashed': lakemill.keyed_hash(clean) if plan.masked.get(name, []) | map(attribute='rule') | unique | list == ['hash'] else '',
            'arrives_as': lakemill.sql_type(arrives_as),
            'fields': fields,
        }}) %}
    {% endfor %}
    {% do return(traced) %}
{% endmacro %}


{# The columns that point at another table's rows, each with both sides as text that can be compared. #}
{% macro traced_references(plan) %}
    {% set traced = [] %}
    {% for line in plan.cleansing + plan.checks if line.model and line.matches | length == 1 %}
        {% set match = line.matches[0] %}
        {% set ours, theirs = [lakemill.quote_name(match.ours), none] if match.is_hashed else lakemill.matched_sides(match) %}
        {% set their_type = match.our_type if match.is_hashed else match.their_type %}
        {% do traced.append({
            'rule': line.rule,
            'column': match.ours,
            'model': line.model,
            'target': match.theirs,
            'ours': lakemill.as_text('(' ~ ours ~ ')', their_type if match.our_type == 'text' else match.our_type),
            'theirs': lakemill.as_text('(' ~ theirs ~ ')', match.our_type if their_type == 'text' else their_type) if theirs else '',
        }) %}
    {% endfor %}
    {% do return(traced) %}
{% endmacro %}
