{# Instants and zoneless times. Nothing here depends on the session's time zone, which a job may not have set. #}

{# What clocks in `zone` showed at an instant. #}
{% macro local_time(sql, zone) %}
    {% if target.type == 'duckdb' %}
        {{ return('make_timestamp(epoch_us(' ~ sql ~ '))' if zone == 'UTC'
            else 'timezone(' ~ lakemill.literal(zone) ~ ', ' ~ sql ~ ')') }}
    {% endif %}
    {% set utc = "(timestamp_ntz '1970-01-01 00:00:00' + interval '0.000001' second * unix_micros(" ~ sql ~ '))' %}
    {{ return(utc if zone == 'UTC' else "convert_timezone('UTC', " ~ lakemill.literal(zone) ~ ', ' ~ utc ~ ')') }}
{% endmacro %}


{# The instant at which clocks in `zone` showed a time. One that they showed twice is the later instant,
   and one that they skipped moves forward. #}
{% macro instant_in_zone(sql, zone) %}
    {% if target.type == 'duckdb' %}
        {{ return('make_timestamptz(epoch_us(' ~ sql ~ '))' if zone == 'UTC'
            else 'timezone(' ~ lakemill.literal(zone) ~ ', ' ~ sql ~ ')') }}
    {% endif %}
    {% set utc = sql %}
    {% if zone != 'UTC' %}
        {# Databricks takes the earlier instant, so try the next day's offset first. #}
        {% set name = lakemill.literal(zone) %}
        {% set later = 'convert_timezone(' ~ name ~ ", 'UTC', " ~ sql ~ " + interval '24' hour) - interval '24' hour" %}
        {% set utc = "case when convert_timezone('UTC', " ~ name ~ ', ' ~ later ~ ') = ' ~ sql ~ ' then ' ~ later
            ~ ' else convert_timezone(' ~ name ~ ", 'UTC', " ~ sql ~ ') end' %}
    {% endif %}
    {{ return('try_cast(cast(' ~ utc ~ " as string) || 'Z' as timestamp)") }}
{% endmacro %}


{# A time of day is never cut off: only midnight converts to a date. #}
{% macro time_to_time(sql, from_type, to_type, zone) %}
    {% if from_type == to_type %}{{ return(sql) }}{% endif %}
    {% set zoneless = lakemill.sql_type('timestamp') %}
    {% set local = lakemill.local_time(sql, zone or 'UTC') if from_type == 'timestamptz'
        else 'try_cast(' ~ sql ~ ' as ' ~ zoneless ~ ')' if from_type == 'date' else sql %}
    {% if to_type == 'date' %}
        {% set day = 'cast(' ~ local ~ ' as date)' %}
        {{ return('case when cast(' ~ day ~ ' as ' ~ zoneless ~ ') = ' ~ local ~ ' then ' ~ day ~ ' end') }}
    {% endif %}
    {{ return(lakemill.instant_in_zone(local, zone or 'UTC') if to_type == 'timestamptz' else local) }}
{% endmacro %}


{# The row's load time moved by some seconds, as a value to compare with a column of `type`. #}
{% macro load_time(type, zone, seconds=0) %}
    {% set moved = '_loaded_at' %}
    {% if seconds and target.type == 'duckdb' %}
        {% set moved = 'make_timestamptz(epoch_us(_loaded_at) + ' ~ seconds * 1000000 ~ ')' %}
    {% elif seconds %}
        {% set moved = 'timestamp_micros(unix_micros(_loaded_at) + ' ~ seconds * 1000000 ~ ')' %}
    {% endif %}
    {% if type == 'timestamptz' %}{{ return(moved) }}{% endif %}
    {% set local = lakemill.local_time(moved, zone or 'UTC') %}
    {{ return('cast(' ~ local ~ ' as date)' if type == 'date' else local) }}
{% endmacro %}
