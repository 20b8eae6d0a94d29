{% macro trimmed(sql) -%}
    {%- if target.type == 'duckdb' -%}
        case when ascii({{ sql }}) between 33 and 126 and ascii(({{ sql }})[-1]) between 33 and 126 then {{ sql }} {# -#}
        else regexp_replace({{ sql }}, '^{{ lakemill.space_class() }}+|{{ lakemill.space_class() }}+$', '', 'g') end
    {%- else -%}
        btrim({{ sql }}, ' \t\n\r\u000b\u000c\u0085\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007
        {#- #}\u2008\u2009\u200a\u200b\u2028\u2029\u202f\u205f\u3000\ufeff')
    {%- endif -%}
{%- endmacro %}


{% macro is_blank(sql) -%}
    case when ascii({{ sql }}) between 33 and 126 then false {# -#}
    else coalesce({{ lakemill.regex_matches(sql, lakemill.space_class() ~ '*') }}, true) end
{%- endmacro %}


{# A value as text, spelled the same on both engines. `convert` reads it back. #}
{% macro as_text(sql, type) %}
    {% set duck = target.type == 'duckdb' %}
    {% set plain = 'cast(' ~ sql ~ (' as varchar)' if duck else ' as string)') %}
    {% if type in ('text', 'json') %}
        {{ return(sql) }}
    {% elif type == 'double' %}
        {{ return(lakemill.double_as_text(sql)) }}
    {% elif type == 'timestamptz' %}
        {{ return('(' ~ lakemill.as_text(lakemill.local_time(sql, 'UTC'), 'timestamp') ~ " || '+00:00')") }}
    {% elif type == 'binary' %}
        {{ return('lower(hex(' ~ sql ~ '))') }}
    {% elif type == 'list' %}
        {{ return('cast(to_json(' ~ sql ~ ') as ' ~ lakemill.sql_type('text') ~ ')') }}
    {% elif duck and type.startswith('decimal') and lakemill.decimal_size(type)[0] == lakemill.decimal_size(type)[1] %}
        {{ return('replace(' ~ plain ~ ", '.', '0.')") }}
    {% endif %}
    {{ return(plain) }}
{% endmacro %}


{# Whole numbers have no ".0", and exponents appear only below 1e-4 and from 1e16. #}
{% macro double_as_text(sql) -%}
    {%- set text = lakemill.sql_type('text') -%}
    {%- set plain = 'cast(' ~ sql ~ ' as ' ~ text ~ ')' -%}
    case when abs({{ sql }}) < 1e16 and ({{ sql }}) % 1 = 0 then cast(cast({{ sql }} as bigint) as {{ text }}) {# -#}
    {%- if target.type == 'duckdb' -%}
        else replace({{ plain }}, '-nan', 'nan') end
    {%- else -%}
        when abs({{ sql }}) >= 1e-4 and abs({{ sql }}) < 1e16 {# -#}
        then regexp_replace(cast(try_cast({{ plain }} as decimal(38,21)) as string), r'0+\z', '') {# -#}
        else replace(regexp_replace(regexp_replace(regexp_replace(lower({{ plain }}), {# -#}
        r'(?:\.0)?e(-?)', 'e+$1'), r'\+-([0-9])\z', '-0$1'), r'\+-', '-'), 'infinity', 'inf') end
    {%- endif -%}
{%- endmacro %}
