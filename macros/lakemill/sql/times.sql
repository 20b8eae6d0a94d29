{# Text to dates and times. A pattern decides what is a date, since each engine's parser takes things that the other does not. #}

{% macro text_to_time(sql, type, patterns, zone) %}
    {% if not patterns %}{{ return(lakemill.iso_to_time(sql, type, zone)) }}{% endif %}
    {% set tries = [] %}
    {% for pattern in patterns %}{% do tries.append(lakemill.formatted_to_time(sql, type, pattern, zone)) %}{% endfor %}
    {{ return(tries[0] if tries | length == 1 else 'coalesce(' ~ tries | join(',\n            ') ~ ')') }}
{% endmacro %}


{% macro iso_to_time(sql, type, zone) %}
    {% set space = lakemill.space_class() ~ '*' %}
    {% set day, clock = '(?:[1-9]\\d{3}|0\\d\\d[1-9]|0\\d[1-9]0|0[1-9]00)-\\d\\d-\\d\\d',
        '(?:[T ](?:[01]\\d|2[0-3])| \\d):[0-5]\\d' %}
    {% set seconds = '(?::[0-5]\\d(?:\\.\\d{1,9})?)?' %}
    {% set offset = ' ?(?:Z|UTC|[+-](?:0\\d|1[0-7])(?::?[0-5]\\d)?)' %}
    {% set branches = ['case'] %}
    {% if type == 'date' %}
        {% if target.type == 'duckdb' %}
            {% do branches.append(
                'when ' ~ sql ~ " like '20__-__-__' and (" ~ sql ~ ")[10] between '0' and '9' then try_cast(" ~ sql
                ~ ' as date)'
            ) %}
        {% endif %}
        {% set midnight = '^' ~ space ~ '(' ~ day ~ ')(?:(?:[T ]0| )0:00(?::00(?:\\.0{1,9})?)?)?' ~ space ~ '\\z' %}
        {% set zoneless = 'try_cast(' ~ lakemill.regex_group(sql, midnight) ~ ' as date)' %}
    {% else %}
        {% set as_local = ' as ' ~ lakemill.sql_type('timestamp') ~ ')' %}
        {% if target.type == 'duckdb' %}
            {# The usual form needs no trimming, and DuckDB reads it sooner as a zoneless time. #}
            {% set usual = '2\\d{3}-\\d\\d-\\d\\d' ~ clock ~ seconds ~ ('Z?' if zone == 'UTC' else '') %}
            {% do branches.append(
                'when ' ~ lakemill.regex_matches(sql, usual) ~ '\n                then ' ~ lakemill.time_to_time('try_cast(' ~ sql ~ as_local, 'timestamp', type, zone)
            ) %}
        {% endif %}
        {% do branches.append('when ' ~ lakemill.regex_matches(sql, space ~ day ~ '(?:' ~ clock ~ seconds ~ ')?' ~ space)
            ~ '\n                then ' ~ lakemill.time_to_time('try_cast(' ~ lakemill.trimmed(sql) ~ as_local, 'timestamp', type, zone)) %}
    {% endif %}
    {% set bare = lakemill.regex_group(sql, '\\d[ -~]*[\\dZC]', 0) %}
    {# Databricks takes an offset only after seconds, and DuckDB none after a space. #}
    {% set tidy = lakemill.regex_substitute(bare, '^([^:]+:\\d\\d) ?([-+ZU])', [1, ':00', 2]) if target.type != 'duckdb'
        else lakemill.regex_substitute(bare, ' ([-+Z])', [1]) %}
    {% set instant = 'try_cast(replace(replace(' ~ tidy ~ ", ' UTC', 'Z'), 'UTC', 'Z') as " ~ lakemill.sql_type('timestamptz')
        ~ ')' %}
    {% do branches.append('when ' ~ lakemill.regex_matches(sql, space ~ day ~ clock ~ seconds ~ offset ~ space)
        ~ '\n                then ' ~ lakemill.time_to_time(instant, 'timestamptz', type, zone)) %}
    {{ return(branches | join('\n            ') ~ ('\n            else ' ~ zoneless if type == 'date' else '') ~ ' end') }}
{% endmacro %}


{% macro formatted_to_time(sql, type, read, zone) %}
    {% set pattern = lakemill.space_class() ~ '*' ~ read.regex ~ lakemill.space_class() ~ '*' %}
    {% set parsed_type = 'timestamptz' if 'offset' in read.fields else 'timestamp' %}
    {% if target.type == 'duckdb' and read.strptime %}
        {% set parsed = 'try_strptime(' ~ lakemill.trimmed(sql) ~ ', ' ~ lakemill.literal(read.strptime) ~ ')' %}
    {% else %}
        {% set parsed = 'try_cast(' ~ lakemill.iso_from_groups(sql, '^' ~ pattern ~ '\\z', read.fields) ~ ' as '
            ~ lakemill.sql_type(parsed_type) ~ ')' %}
    {% endif %}
    {# A format that spells out a time of day for a date asks for that time to be left off. #}
    {% set value = lakemill.time_to_time(parsed, parsed_type, 'timestamp' if type == 'date' else type, zone) %}
    {{ return('case when ' ~ lakemill.regex_matches(sql, pattern) ~ '\n            then ' ~ ('cast(' ~ value ~ ' as date)' if type == 'date'
        else value) ~ ' end') }}
{% endmacro %}


{# ISO text from the groups of a pattern. Two-digit years run from 1969 to 2068. #}
{% macro iso_from_groups(sql, pattern, fields) %}
    {% set part = {} %}
    {% for field in fields %}{% do part.update({field: lakemill.regex_group(sql, pattern, loop.index)}) %}{% endfor %}
    {% set text = lakemill.sql_type('text') %}
    {% set year = part.year or 'case when ' ~ part.short_year ~ " < '69' then '20' else '19' end || "
        ~ part.short_year %}
    {% set month = part.month or "cast(cast((instr('jan feb mar apr may jun jul aug sep oct nov dec', lower(left("
        ~ part.month_name ~ ', 3))) + 3) / 4 as int) as ' ~ text ~ ')' %}
    {% set hour = part.hour or "'00'" %}
    {% if part.half %}
        {% set hour = 'cast(try_cast(' ~ part.half_hour ~ ' as int) % 12 + case lower(' ~ part.half
            ~ ") when 'pm' then 12 else 0 end as " ~ text ~ ')' %}
    {% endif %}
    {% set pieces = [year] %}
    {% for mark, digits in [('-', month), ('-', part.day or "'01'"), (' ', hour), (':', part.minute or "'00'"),
        (':', part.second or "'00'")] %}
        {% do pieces.append(
            "'" ~ mark ~ digits[1:] if digits[0] == "'" else "'" ~ mark ~ "' || lpad(" ~ digits ~ ", 2, '0')"
        ) %}
    {% endfor %}
    {% if part.fraction %}{% do pieces.append("'.' || " ~ part.fraction) %}{% endif %}
    {% if part.offset %}{% do pieces.append(part.offset) %}{% endif %}
    {{ return(pieces | join(' || ') | replace("' || '", '') | replace(" || lpad", "\n            || lpad")) }}
{% endmacro %}
