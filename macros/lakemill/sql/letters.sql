{# A word starts at a letter, and runs on over digits and apostrophes: "farmer's 3rd" becomes "Farmer's 3rd". #}
{% macro title_case(sql) -%}
    {%- set pieces = 'regexp_extract_all(' ~ lakemill.lower_case(sql) ~ ', '
        ~ lakemill.regex_literal('[\\pL\\pN][\\pL\\pM\\pN\\x27\\x{2019}]*|[^\\pL\\pN]+') ~ ', 0)' -%}
    {%- set word = lakemill.upper_case('left(_word, 1)') ~ ' || substring(_word, 2)' -%}
    {%- if target.type == 'duckdb' -%}
        array_to_string(list_transform({{ pieces }}, lambda _word: {{ word }}), '')
    {%- else -%}
        array_join(transform({{ pieces }}, _word -> {{ word }}), '')
    {%- endif -%}
{%- endmacro %}


{# Databricks has no function for this, and DuckDB's also changes Cyrillic and Greek, so both use a table. #}
{% macro without_accents(sql) %}
    {% set table %}
        AÀÁÂÃÄÅĀĂĄǍẠẢẤẦẨẪẬẮẰẲẴẶ CÇĆĈĊČ DĎĐÐ EÈÉÊËĒĔĖĘĚẸẺẼẾỀỂỄỆ GĜĞĠĢ HĤĦ IÌÍÎÏĨĪĬĮİǏỈỊ JĴ KĶ LĹĻĽŁ
        NÑŃŅŇ OÒÓÔÕÖŌŎŐƠǑỌỎỐỒỔỖỘỚỜỞỠỢØ RŔŖŘ SŚŜŞŠȘ TŢŤȚŦ UÙÚÛÜŨŪŬŮŰŲƯǓǕǗǙǛỤỦỨỪỬỮỰ WŴ YÝŶŸỲỴỶỸ ZŹŻŽ
        aàáâãäåāăąǎạảấầẩẫậắằẳẵặ cçćĉċč dďđð eèéêëēĕėęěẹẻẽếềểễệ gĝğġģ hĥħ iìíîïĩīĭįǐỉịı jĵ kķ lĺļľł
        nñńņň oòóôõöōŏőơǒọỏốồổỗộớờởỡợø rŕŗř sśŝşšș tţťțŧ uùúûüũūŭůűųưǔǖǘǚǜụủứừửữự wŵ yýÿŷỳỵỷỹ zźżž
    {% endset %}
    {% set accented, plain = [], [] %}
    {% for letters in table.split() %}
        {% do accented.append(letters[1:]) %}
        {% do plain.append(letters[0] * (letters | length - 1)) %}
    {% endfor %}
    {% set text = namespace(sql='translate(' ~ sql ~ ", '" ~ accented | join ~ "', '" ~ plain | join ~ "')") %}
    {% for letter, spelled in {'ß': 'ss', 'ẞ': 'SS', 'æ': 'ae', 'Æ': 'AE', 'œ': 'oe', 'Œ': 'OE', 'þ': 'th',
        'Þ': 'TH'}.items() %}
        {% set text.sql = 'replace(' ~ text.sql ~ ", '" ~ letter ~ "', '" ~ spelled ~ "')" %}
    {% endfor %}
    {# macOS writes an accent as a character of its own. #}
    {% set careful = lakemill.regex_substitute(text.sql, '([A-Za-z])[\\x{300}-\\x{36f}]+', [1]) %}
    {% if target.type != 'duckdb' %}{{ return(careful) }}{% endif %}
    {{ return('case when strlen(' ~ sql ~ ') = length(' ~ sql ~ ') then ' ~ sql
        ~ ' when ' ~ lakemill.regex_matches(sql, '[ -~À-ÅÇ-ÏÑ-ÖÙ-Ýà-åç-ïñ-öù-ý]*') ~ ' then strip_accents(' ~ sql ~ ') else '
        ~ careful ~ ' end') }}
{% endmacro %}


{# DuckDB maps one character to one, where Unicode and Databricks turn some into several.
   Databricks follows the machine's locale, in which the capital of i may be İ. #}
{% macro upper_case(sql) -%}
    {%- if target.type == 'duckdb' -%}
        case when strlen({{ sql }}) = length({{ sql }}) then upper({{ sql }}) {# -#}
        else upper(replace(replace(replace({{ sql }}, 'ß', 'SS'), 'ﬁ', 'FI'), 'ﬂ', 'FL')) end
    {%- else -%}
        upper(replace({{ sql }}, 'i', 'I'))
    {%- endif -%}
{%- endmacro %}


{# DuckDB lacks Greek's final sigma, and Databricks leaves a loose dot after a Turkish İ. #}
{% macro lower_case(sql) -%}
    {%- if target.type == 'duckdb' -%}
        case when strlen({{ sql }}) = length({{ sql }}) then lower({{ sql }}) {# -#}
        else lower(regexp_replace({{ sql }}, '(\pL)Σ(\PL|$)', '\1ς\2', 'g')) end
    {%- else -%}
        lower(translate({{ sql }}, 'İI', 'ii'))
    {%- endif -%}
{%- endmacro %}
