{# A value of a seed, in the plain spelling that the plan has, to compare with a column of `type`. #}
{% macro typed_literal(text, type, rule=none) %}
    {% set text = text | string %}
    {% if type in ['text', 'json'] %}{% do return(lakemill.literal(text)) %}{% endif %}
    {% if not modules.re.match('^(?:true|false|-?[0-9][0-9.]*|[0-9]{4}-[-0-9:. ]+Z?)$', text) %}
        {% do lakemill.refuse(rule, '"' ~ text ~ '" is not a ' ~ type ~ '. Give the cell the kind "value" in the catalogue.') %}
    {% elif type == 'date' %}
        {% do return("date '" ~ text ~ "'") %}
    {% elif type in ['timestamp', 'timestamptz'] %}
        {% set written = 'timestamptz' if text[-1] == 'Z' else 'timestamp' %}
        {% do return(lakemill.time_to_time(lakemill.sql_type(written) ~ " '" ~ text ~ "'", written, type, rule.timezone if rule else 'UTC')) %}
    {% endif %}
    {% do return(text ~ ('e0' if type == 'double' else '')) %}
{% endmacro %}


{# The same, to put into such a column. #}
{% macro value_of_type(text, type, rule) %}
    {% set value = lakemill.typed_literal(text, type, rule) %}
    {% do return('cast(' ~ value ~ ' as ' ~ type ~ ')' if type.startswith('decimal') else value) %}
{% endmacro %}


{# The rule's list, for `in (...)`. #}
{% macro literal_list(rule, type) %}
    {% set written = [] %}
    {% for item in rule.arguments %}{% do written.append(lakemill.typed_literal(item, type, rule)) %}{% endfor %}
    {% do return(lakemill.wrapped(written)) %}
{% endmacro %}


{% macro wrapped(items) %}
    {% set lines = [] %}
    {% for line in items | batch(12) %}{% do lines.append(line | join(', ')) %}{% endfor %}
    {% do return(lines | join(',\n            ')) %}
{% endmacro %}
