{# Users' text and names, written so that no layer between here and the engine reads them as code. #}

{% macro literal(text) %}
    {% set text = text | string %}
    {# Line breaks would be re-indented; the rest is Jinja, Spark's variables and the connector's parameters. #}
    {% set risky = '([\\x00-\\x1f\\x7f-\\xa0\\u2028\\u2029]|(?<=[{$])\\{|\\{(?=[%#])|%(?=[(s]))' %}
    {% set parts = modules.re.split(risky, text) %}
    {% set duck = target.type == 'duckdb' %}
    {% if parts | length == 1 %}
        {% if duck %}{{ return("'" ~ text.replace("'", "''") ~ "'") }}{% endif %}
        {{ return("'" ~ text.replace('\\', '\\\\').replace("'", "\\'") ~ "'") }}
    {% endif %}
    {% set written = [] %}
    {% for part in parts %}
        {% if loop.index is even %}
            {% set code = {'%E2%80%A8': '2028', '%E2%80%A9': '2029'}.get(part | urlencode, '00' ~ (part | urlencode)[-2:]) %}
            {% do written.append("chr(cast('0x" ~ code ~ "' as int))" if duck else '\\u' ~ code) %}
        {% elif part %}
            {% do written.append(
                "'" ~ part.replace("'", "''") ~ "'" if duck else part.replace('\\', '\\\\').replace("'", "\\'")
            ) %}
        {% endif %}
    {% endfor %}
    {{ return('(' ~ written | join(' || ') ~ ')' if duck else "'" ~ written | join ~ "'") }}
{% endmacro %}


{% macro quote_name(name) %}
    {% set mark = '"' if target.type == 'duckdb' else '`' %}
    {{ return(mark ~ name.replace(mark, mark ~ mark) ~ mark) }}
{% endmacro %}
