{# Written by `lakemill sync`. Edit the seeds, not this file. #}
{% set plan %}
{
  "format": 1,
  "bronze": "a0c4430c94152cb012d136bb07e62fce",
  "feeds": [
    {"source": "logistics", "timezone": "UTC", "is_snapshot": true}
  ],
  "key": ["customer_number"],
  "has_history": true,
  "is_dated_by_cursor": true,
  "columns": [
    {"name": "customer_number", "type": "text", "arrives_as": "text", "picks": [{"source": "logistics", "field": "Customer No", "column": "customer_no", "type": "text", "name": "customer_no"}]},
    {"name": "name", "type": "text", "arrives_as": "text", "picks": [{"source": "logistics", "field": "Name", "column": "name", "type": "text", "name": "name"}]},
    {"name": "country", "type": "text", "arrives_as": "text", "picks": [{"source": "logistics", "field": "Country", "column": "country", "type": "text", "name": "country"}]},
    {"name": "region", "type": "text", "arrives_as": "text", "picks": [{"source": "logistics", "field": "Region", "column": "region", "type": "text", "name": "region"}]}
  ],
  "cleansing": [
    {"step": "cleansed_1", "label": "customer_number: pad_left 5", "column": "customer_number", "type": "text", "rule": "pad_left", "macro": "clean_pad_left", "argument": 5},
    {"step": "cleansed_1", "label": "name: collapse_spaces", "column": "name", "type": "text", "rule": "collapse_spaces", "macro": "clean_collapse_spaces"},
    {"step": "cleansed_1", "label": "country: trim", "column": "country", "type": "text", "rule": "trim", "macro": "clean_trim"},
    {"step": "cleansed_2", "label": "country: upper", "column": "country", "type": "text", "rule": "upper", "macro": "clean_upper"},
    {"step": "cleansed_3", "label": "country: map UK GB", "column": "country", "type": "text", "rule": "map", "macro": "clean_map", "arguments": ["UK"], "value": "GB"}
  ],
  "checks": [
    {"label": "country: country_code", "column": "country", "type": "text", "rule": "country_code", "macro": "check_country_code"}
  ],
  "notes": {
    "": "Dealers and cooperatives. The export has no dates so history follows the loads.",
    "customer_number": "Five digits with leading zeros."
  },
  "in_force": [
    {"column_name": "customer_number", "rule": "pad_left", "argument": "5", "action": "quarantine"},
    {"column_name": "name", "rule": "collapse_spaces", "action": "quarantine"},
    {"column_name": "country", "rule": "trim", "action": "quarantine"},
    {"column_name": "country", "rule": "upper", "action": "quarantine"},
    {"column_name": "country", "rule": "map", "argument": "UK", "value": "GB", "action": "quarantine"},
    {"column_name": "country", "rule": "country_code", "action": "quarantine"}
  ],
  "version": "bd0b7e469a2ac0cd"
}
{% endset %}
{{ lakemill.silver('shipping', 'customers', plan) }}
