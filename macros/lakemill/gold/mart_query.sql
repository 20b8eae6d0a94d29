{# `extra` are more outputs, as pairs of name and SQL, and `only` more filters. #}
{% macro mart_query(plan, extra=[], only=[]) -%}
    {%- set lines, groups = [], [] -%}
    {%- for output in plan.outputs -%}
        {%- do lines.append(lakemill.cell_sql(output.sql) ~ ' as ' ~ lakemill.quote_name(output.name)) -%}
        {%- do groups.append(loop.index) if output.is_grouped -%}
    {%- endfor -%}
    {%- for name, value in extra %}{% do lines.append(value ~ ' as ' ~ name) %}{% endfor -%}
select
    {{ lines | join(',\n    ') or '1 as _nothing' }}
{{ lakemill.mart_from(plan, plan.tables) }}
{%- if plan.filters or only %}
where {{ lakemill.mart_filter(plan, only) }}
{%- endif %}
{%- if groups %}
group by {{ groups | join(', ') }}
{%- endif %}
{%- endmacro %}


{% macro mart_filter(plan, more=[]) %}
    {% set conditions = [] %}
    {% for cell in plan.filters %}{% do conditions.append(lakemill.cell_sql(cell)) %}{% endfor %}
    {% do return((conditions + more) | join('\n    and ') or 'true') %}
{% endmacro %}


{# Tables with history give their current rows, unless a join asks for the row of another time. #}
{% macro mart_from(plan, tables, numbered=false) -%}
    {%- for table in tables -%}
        {%- set rows = plan.reads[table.model].relation ~ (' where _is_current' if table.is_current else '') -%}
        {%- if loop.first -%}
from {{ '(select *' ~ (', ' ~ lakemill.row_id() ~ ' as _fact' if numbered else '') ~ ' from ' ~ rows ~ ')'
    if table.is_current or numbered else rows }} as {{ lakemill.quote_name(table.alias) }}
        {%- else %}
left join (select *, true as _matched from {{ rows }}) as {{ lakemill.quote_name(table.alias) }}
    on {{ lakemill.join_condition(table) }}
        {%- endif -%}
    {%- endfor -%}
{%- endmacro %}


{# `as_of` adds the span in which the row was valid. #}
{% macro join_condition(table) %}
    {% set parts = ['(' ~ lakemill.cell_sql(table.on) ~ ')'] if table.on else [] %}
    {% set own = lakemill.quote_name(table.alias) ~ '.' %}
    {% for match in table.matches or [] %}
        {% do parts.append(lakemill.matched_sides(match, lakemill.quote_name(match.alias) ~ '.', own) | join(' = ')) %}
    {% endfor %}
    {% if table.as_of %}
        {% set time, start, end = table.as_of.time, table.as_of.start, table.as_of.end %}
        {% set has_no_start = own ~ '_start_unknown' if table.as_of.is_scd2 else lakemill.cell_sql(start.sql) ~ ' is null' %}
        {% do parts.append(lakemill.cell_sql(time.sql) ~ ' is not null') %}
        {% do parts.append('(' ~ lakemill.same_clock(time, start) | join(' >= ') ~ ' or ' ~ has_no_start ~ ')') %}
        {% do parts.append('(' ~ lakemill.same_clock(time, end) | join(' < ') ~ ' or ' ~ lakemill.cell_sql(end.sql) ~ ' is null)') if end %}
    {% endif %}
    {% do return(parts | join('\n    and ')) %}
{% endmacro %}


{# Two times as SQL that can be compared. A zoneless one that meets an instant is placed in its connection's zone. #}
{% macro same_clock(left, right) %}
    {% set sides = [] %}
    {% for side in [left, right] %}
        {% set type = 'timestamptz' if 'timestamptz' in [left.type, right.type] else side.type %}
        {% do sides.append(lakemill.time_to_time(lakemill.cell_sql(side.sql), side.type, type, side.timezone)) %}
    {% endfor %}
    {% do return(sides) %}
{% endmacro %}
