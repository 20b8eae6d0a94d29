{# Written by `lakemill sync`. Edit the seeds, not this file. #}
{% set plan %}
{
  "format": 1,
  "bronze": "73a5789117495c8ed1b0878396992112",
  "feeds": [
    {"source": "erp", "timezone": "Europe/Berlin", "is_snapshot": true}
  ],
  "key": ["grower_id"],
  "columns": [
    {"name": "grower_id", "type": "integer", "arrives_as": "integer", "picks": [{"source": "erp", "field": "GrowerId", "column": "grower_id", "type": "integer", "name": "grower_id"}]},
    {"name": "name", "type": "text", "arrives_as": "text", "picks": [{"source": "erp", "field": "FarmName", "column": "farm_name", "type": "text", "name": "farm_name"}]},
    {"name": "country", "type": "text", "arrives_as": "text", "picks": [{"source": "erp", "field": "Country", "column": "country", "type": "text", "name": "country"}]},
    {"name": "contact_email", "type": "text", "arrives_as": "text", "picks": [{"source": "erp", "field": "Email", "column": "email", "type": "text", "name": "email"}]},
    {"name": "iban", "type": "text", "arrives_as": "text", "picks": [{"source": "erp", "field": "IBAN", "column": "iban", "type": "text", "name": "iban"}]},
    {"name": "notes", "type": "text", "arrives_as": "text", "picks": [{"source": "erp", "field": "Notes", "column": "notes", "type": "text", "name": "notes"}], "is_hidden": true}
  ],
  "cleansing": [
    {"step": "cleansed_1", "label": "name: collapse_spaces", "column": "name", "type": "text", "rule": "collapse_spaces", "macro": "clean_collapse_spaces"},
    {"step": "cleansed_1", "label": "country: trim", "column": "country", "type": "text", "rule": "trim", "macro": "clean_trim"},
    {"step": "cleansed_2", "label": "name: title_case", "column": "name", "type": "text", "rule": "title_case", "macro": "clean_title_case"},
    {"step": "cleansed_2", "label": "country: upper", "column": "country", "type": "text", "rule": "upper", "macro": "clean_upper"}
  ],
  "checks": [
    {"label": "country: country_code", "column": "country", "type": "text", "rule": "country_code", "macro": "check_country_code"},
    {"label": "contact_email: email", "column": "contact_email", "type": "text", "rule": "email", "macro": "check_email", "action": "warn"}
  ],
  "masks": [
    {"label": "contact_email: mask 4", "column": "contact_email", "type": "text", "rule": "mask", "macro": "hide_mask", "argument": 4},
    {"label": "iban: mask 4", "column": "iban", "type": "text", "rule": "mask", "macro": "hide_mask", "argument": 4}
  ],
  "notes": {
    "": "The farms that multiply seed under contract.",
    "country": "ISO 3166 code.",
    "iban": "Only its last four characters are published."
  },
  "in_force": [
    {"column_name": "name", "rule": "collapse_spaces", "action": "quarantine"},
    {"column_name": "name", "rule": "title_case", "action": "quarantine"},
    {"column_name": "country", "rule": "trim", "action": "quarantine"},
    {"column_name": "country", "rule": "upper", "action": "quarantine"},
    {"column_name": "country", "rule": "country_code", "action": "quarantine"},
    {"column_name": "contact_email", "rule": "email", "action": "warn"},
    {"column_name": "tag:pii", "rule": "mask", "argument": "4", "action": "quarantine"}
  ],
  "version": "5250916242eb98bf"
}
{% endset %}
{{ lakemill.silver('production', 'growers', plan) }}
