{# One value for several columns, null if any is. Lengths keep (a-b, c) apart from (a, b-c). #}
{% macro check_unique(column, rule) %}
    {% set parts = [] %}
    {% for each in [column] + (rule.others or []) %}
        {% set text = lakemill.as_text(lakemill.quote_name(each.name), each.type) %}
        {% do parts.append('cast(length(' ~ text ~ ') as ' ~ lakemill.sql_type('text') ~ ") || ':' || " ~ text) %}
    {% endfor %}
    {% do return({'scope': 'unique', 'value': parts | join(' || ') if rule.others else column.sql}) %}
{% endmacro %}


{% macro check_references(column, rule) %}
    {% set ours, theirs = lakemill.matched_sides(rule.matches[0]) %}
    {% if not rule.model %}{% do return({'scope': 'self', 'value': ours, 'among': theirs}) %}{% endif %}
    {% set known = '_known_' ~ (rule.plan.flags | length + 1) %}
    {% do return({
        'scope': 'other',
        'sql': column.sql ~ ' is null or ' ~ known ~ ' is not null',
        'join': 'left join (select distinct ' ~ theirs ~ ' as ' ~ known ~ ' from ' ~ lakemill.current_rows(rule.plan.reads[rule.model])
            ~ ') as parent' ~ known ~ '\n        on ' ~ ours ~ ' = ' ~ known,
    }) %}
{% endmacro %}


{% macro adjust_lookup(column, rule) %}
    {% set alias = '_lookup_' ~ (rule.plan.flags | length + 1) %}
    {% set picks, groups, matches, present = [], [], [], [] %}
    {% for match in rule.matches %}
        {% set ours, theirs = lakemill.matched_sides(match) %}
        {% do picks.append(theirs ~ ' as ' ~ alias ~ '_on_' ~ loop.index) %}
        {% do groups.append(loop.index) %}
        {% do matches.append(ours ~ ' = ' ~ alias ~ '_on_' ~ loop.index) %}
        {% do present.append(lakemill.quote_name(match.ours) ~ ' is not null') %}
    {% endfor %}
    {% set join %}left join (
        select
            {{ picks | join(', ') }},
            min({{ lakemill.quote_name(rule.fetch) }}) as {{ alias }},
            count(distinct {{ lakemill.quote_name(rule.fetch) }}) as {{ alias }}_answers
        from {{ lakemill.current_rows(rule.plan.reads[rule.model]) }}
        group by {{ groups | join(', ') }}
    ) as found{{ alias }} on {{ matches | join(' and ') }}{% endset %}
    {% do return({
        'sql': 'case when ' ~ alias ~ '_answers = 1 then ' ~ alias ~ ' end',
        'join': join,
        'fails': present | join(' and ') ~ ' and coalesce(' ~ alias ~ '_answers, 2) > 1',
    }) %}
{% endmacro %}


{% macro current_rows(read) -%}
    {{ read.relation }}{{ ' where _is_current' if read.has_history else '' }}
{%- endmacro %}


{# Two columns as SQL that can be compared. Where only one is text, it takes the other's type. #}
{% macro matched_sides(match, our_table='', their_table='') %}
    {% set ours, theirs = our_table ~ lakemill.quote_name(match.ours), their_table ~ lakemill.quote_name(match.theirs) %}
    {% if match.is_hashed %}{% do return([lakemill.keyed_hash(lakemill.as_text(ours, match.our_type)), theirs]) %}{% endif %}
    {% if (match.our_type == 'text') == (match.their_type == 'text') %}{% do return([ours, theirs]) %}{% endif %}
    {% set type = match.their_type if match.our_type == 'text' else match.our_type %}
    {% do return([lakemill.convert(ours, match.our_type, type), lakemill.convert(theirs, match.their_type, type)]) %}
{% endmacro %}
