{# A value as another type: null when it does not convert, and never an error. `timezone` places zoneless times. #}
{% macro convert(sql, from_type, to_type, format=none, timezone='UTC') %}
    {% if from_type == to_type %}{% do return(sql) %}{% endif %}
    {% set source, wanted = from_type.split('(')[0], to_type.split('(')[0] %}
    {% set numbers, times = ['integer', 'decimal', 'double'], ['date', 'timestamp', 'timestamptz'] %}
    {% if source in numbers and wanted in numbers %}
        {% do return(lakemill.number_to_number(sql, from_type, to_type)) %}
    {% elif source in times and wanted in times %}
        {% do return(lakemill.time_to_time(sql, from_type, to_type, timezone)) %}
    {% elif source == 'boolean' and wanted in numbers %}
        {% do return('try_cast(cast(' ~ sql ~ ' as int) as ' ~ lakemill.sql_type(to_type) ~ ')') %}
    {% elif source in numbers and wanted == 'boolean' and not format %}
        {% do return('case ' ~ sql ~ ' when 1 then true when 0 then false end') %}
    {% endif %}

    {% set text = lakemill.as_text(sql, from_type) %}
    {% if wanted in numbers %}
        {% do return(lakemill.text_to_number(text, to_type, format)) %}
    {% elif wanted in times %}
        {% do return(lakemill.text_to_time(text, to_type, format, timezone)) %}
    {% elif wanted == 'boolean' %}
        {% set yes = lakemill.literal(format[0]) if format else "'true', 't', 'yes', 'y', 'on', '1'" %}
        {% set no = lakemill.literal(format[1]) if format else "'false', 'f', 'no', 'n', 'off', '0'" %}
        {% set word = 'lower(' ~ lakemill.trimmed(text) ~ ')' %}
        {% do return('case when ' ~ word ~ ' in (' ~ yes ~ ') then true\n            when ' ~ word ~ ' in (' ~ no ~ ') then false end') %}
    {% elif wanted == 'json' %}
        {% do return('case when ' ~ lakemill.is_json(text) ~ ' then ' ~ text ~ ' end') %}
    {% elif wanted == 'binary' %}
        {% do return('case when ' ~ lakemill.regex_matches(text, '[0-9a-fA-F]*') ~ ' and length(' ~ text ~ ') % 2 = 0 then unhex(' ~ text ~ ') end') %}
    {% endif %}
    {% do return(text) %}
{% endmacro %}


{# For a type that was guessed: null too where the value would be rounded, or lose zeros, digits, a time or an offset. #}
{% macro convert_exactly(sql, from_type, to_type, format=none, timezone='UTC') %}
    {% set value = lakemill.convert(sql, from_type, to_type, format, timezone) %}
    {% set text = lakemill.as_text(sql, from_type) %}
    {% if to_type in ['boolean', 'json'] %}
        {% do return(value) %}
    {% elif to_type == 'date' and format %}
        {% do return(lakemill.time_to_time('(' ~ lakemill.convert(sql, from_type, 'timestamp', format, timezone) ~ ')', 'timestamp', 'date', timezone)) %}
    {% elif to_type in ['date', 'timestamp', 'timestamptz'] %}
        {% set offset = '' if to_type == 'timestamptz' else '|:\\d\\d(?:\\.\\d+)? ?(?:Z|UTC|[-+]\\d)' %}
        {% set is_altered = lakemill.regex_contains(text, ':\\d\\d[.,]\\d{6}0*[1-9]' ~ offset) %}
    {% else %}
        {% set plain = lakemill.plain_number(text, format) if format else text %}
        {% set is_altered = lakemill.regex_contains(plain, '^[^\\d.]*0\\d' ~ ('|\\+' if to_type == 'integer' else '')) %}
        {% if to_type == 'double' %}
            {% set digits = lakemill.regex_substitute(lakemill.regex_substitute(plain, '[eE].*|\\D', ''), '^0+|0+\\z', '') %}
            {% set is_altered = is_altered ~ '\n            or length(' ~ digits ~ ') > 15 and ' ~ digits ~ ' <> '
                ~ lakemill.regex_substitute(lakemill.regex_substitute('cast(' ~ value ~ ' as ' ~ lakemill.sql_type('text') ~ ')', '[eE].*|\\D', ''), '^0+|0+\\z', '') %}
        {% elif to_type != 'integer' %}
            {% set is_altered = is_altered ~ '\n            or case when ' ~ lakemill.regex_contains(plain, '[eE]') ~ ' then '
                ~ lakemill.convert('(' ~ value ~ ')', to_type, 'double') ~ ' <> try_cast(' ~ plain ~ ' as double)\n            else '
                ~ lakemill.regex_contains(plain, '\\.\\d{' ~ lakemill.decimal_size(to_type)[1] ~ '}0*[1-9]') ~ ' end' %}
        {% endif %}
    {% endif %}
    {% do return('case when ' ~ is_altered ~ ' then null\n            else ' ~ value ~ ' end') %}
{% endmacro %}
