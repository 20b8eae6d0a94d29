{% macro check_not_null(column, rule) -%}
    {{ column.sql }} is not null
{%- endmacro %}


{% macro check_in_list(column, rule) -%}
    {{ column.sql }} in ({{ lakemill.literal_list(rule, column.type) }})
{%- endmacro %}


{% macro check_not_in_list(column, rule) -%}
    {{ column.sql }} not in ({{ lakemill.literal_list(rule, column.type) }})
{%- endmacro %}


{% macro check_min(column, rule) -%}
    {{ column.sql }} >= {{ lakemill.typed_literal(rule.argument, column.type, rule) }}
{%- endmacro %}


{% macro check_max(column, rule) -%}
    {{ column.sql }} <= {{ lakemill.typed_literal(rule.argument, column.type, rule) }}
{%- endmacro %}


{% macro check_between(column, rule) -%}
    {%- if rule.low and rule.high -%}
        {{ column.sql }} between {{ lakemill.typed_literal(rule.low, column.type, rule) }} and {{ lakemill.typed_literal(rule.high, column.type, rule) }}
    {%- else -%}
        {{ column.sql }} {{ '>=' if rule.low else '<=' }} {{ lakemill.typed_literal(rule.low or rule.high, column.type, rule) }}
    {%- endif -%}
{%- endmacro %}


{% macro check_latitude(column, rule) -%}
    {{ column.sql }} between -90 and 90
{%- endmacro %}


{% macro check_longitude(column, rule) -%}
    {{ column.sql }} between -180 and 180
{%- endmacro %}


{% macro check_compare(column, rule) %}
    {% set sides = [] %}
    {% for side in [column, rule.others[0]] %}
        {% set type = 'timestamptz' if 'timestamptz' in [column.type, rule.others[0].type] else side.type %}
        {% do sides.append(lakemill.time_to_time(side.sql or lakemill.quote_name(side.name), side.type, type, rule.timezone)) %}
    {% endfor %}
    {% do return(sides | join(' ' ~ rule.argument ~ ' ')) %}
{% endmacro %}


{% macro check_not_in_future(column, rule) -%}
    {{ column.sql }} <= {{ lakemill.load_time(column.type, rule.timezone, rule.seconds or 0) }}
{%- endmacro %}


{% macro check_max_age(column, rule) -%}
    {{ column.sql }} >= {{ lakemill.load_time(column.type, rule.timezone, 0 - rule.seconds) }}
{%- endmacro %}
