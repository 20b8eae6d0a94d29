{# Each pattern is tried only on text of a sane length, since Java's matcher recurses on repeated groups. #}

{% macro check_email(column, rule) -%}
    {%- set word = '[\\pL\\pM\\pN!#$%&\\x27*+/=?^_`{|}~-]+' -%}
    {{ lakemill.has_form(column, 254, word ~ '(?:\\.' ~ word ~ ')*@(?:' ~ lakemill.host_label()
        ~ '\\.)+\\pL[\\pL\\pM\\pN-]*[\\pL\\pM\\pN]') }}
{%- endmacro %}


{% macro check_url(column, rule) -%}
    {%- set host = '(?:' ~ lakemill.host_label() ~ '(?:\\.' ~ lakemill.host_label() ~ '){0,20}\\.?|\\[[0-9A-Fa-f:.]+\\])' -%}
    {{ lakemill.has_form(column, 65536, '(?i:https?|ftps?)://(?:[^\\s\\pZ/?#@]+@)?' ~ host
        ~ '(?::\\d{1,5})?(?:[/?#][^\\x00-\\x20\\pZ]*)?') }}
{%- endmacro %}


{% macro check_uuid(column, rule) -%}
    {{ lakemill.has_form(column, 36, '[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}') }}
{%- endmacro %}


{# The grammar of RFC 3986: `::` stands for at least one group, and the last two groups may be an IPv4 address. #}
{% macro check_ip_address(column, rule) -%}
    {%- set byte, group = '(?:25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)', '[0-9A-Fa-f]{1,4}' -%}
    {%- set four = byte ~ '(?:\\.' ~ byte ~ '){3}' -%}
    {%- set part = '(?:' ~ group ~ ':)' -%}
    {%- set heads = [part ~ '{6}', '::' ~ part ~ '{5}'] -%}
    {%- for before in range(5) -%}
        {%- do heads.append('(?:' ~ part ~ '{0,' ~ before ~ '}' ~ group ~ ')?::' ~ part ~ '{' ~ (4 - before) ~ '}') -%}
    {%- endfor -%}
    {{ lakemill.has_form(column, 45, [
        four,
        '(?:' ~ heads | join('|') ~ ')(?:' ~ group ~ ':' ~ group ~ '|' ~ four ~ ')',
        '(?:' ~ part ~ '{0,5}' ~ group ~ ')?::' ~ group,
        '(?:' ~ part ~ '{0,6}' ~ group ~ ')?::',
    ] | join('|')) }}
{%- endmacro %}


{% macro host_label() -%}
    [\pL\pN](?:[\pL\pM\pN_-]*[\pL\pM\pN])?
{%- endmacro %}


{% macro has_form(column, longest, pattern) -%}
    {%- set text = lakemill.as_text(column.sql, column.type) -%}
    case when length({{ text }}) > {{ longest }} then false else {{ lakemill.regex_matches(text, pattern) }} end
{%- endmacro %}
