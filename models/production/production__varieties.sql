{# Written by `lakemill sync`. Edit the seeds, not this file. #}
{% set plan %}
{
  "format": 1,
  "bronze": "65598ec6aba451b6bac754078dab040e",
  "feeds": [
    {"source": "erp", "timezone": "Europe/Berlin", "is_snapshot": true}
  ],
  "key": ["variety_code"],
  "order": [
    {"name": "changed_at", "is_loose": false}
  ],
  "has_history": true,
  "untracked": ["changed_at"],
  "columns": [
    {"name": "variety_code", "type": "text", "arrives_as": "text", "picks": [{"source": "erp", "field": "VarietyCode", "column": "variety_code", "type": "text", "name": "variety_code"}]},
    {"name": "name", "type": "text", "arrives_as": "text", "picks": [{"source": "erp", "field": "Name", "column": "name", "type": "text", "name": "name"}]},
    {"name": "crop", "type": "text", "arrives_as": "text", "picks": [{"source": "erp", "field": "Crop", "column": "crop", "type": "text", "name": "crop"}]},
    {"name": "list_price", "type": "decimal(8,2)", "arrives_as": "double", "picks": [{"source": "erp", "field": "PricePerKg", "column": "price_per_kg", "type": "double", "name": "price_per_kg"}]},
    {"name": "changed_at", "type": "timestamp", "arrives_as": "timestamp", "picks": [{"source": "erp", "field": "ChangedAt", "column": "changed_at", "type": "timestamp", "name": "changed_at"}]}
  ],
  "cleansing": [
    {"step": "cleansed_1", "label": "variety_code: trim", "column": "variety_code", "type": "text", "rule": "trim", "macro": "clean_trim"},
    {"step": "cleansed_1", "label": "crop: lower", "column": "crop", "type": "text", "rule": "lower", "macro": "clean_lower"},
    {"step": "cleansed_2", "label": "variety_code: upper", "column": "variety_code", "type": "text", "rule": "upper", "macro": "clean_upper"},
    {"step": "cleansed_2", "label": "crop: map corn|mais maize", "column": "crop", "type": "text", "rule": "map", "macro": "clean_map", "arguments": ["corn", "mais"], "value": "maize"},
    {"step": "typed_3", "label": "list_price: type decimal(8,2)", "column": "list_price", "type": "double", "gives": "decimal(8,2)"}
  ],
  "checks": [
    {"label": "crop: in_list maize|wheat|barley|sunflower|rapeseed", "column": "crop", "type": "text", "rule": "in_list", "macro": "check_in_list", "action": "fail", "arguments": ["maize", "wheat", "barley", "sunflower", "rapeseed"]}
  ],
  "notes": {
    "": "The varieties on sale with the history of their list prices.",
    "list_price": "Euros a kilogram."
  },
  "in_force": [
    {"column_name": "variety_code", "rule": "trim", "action": "quarantine"},
    {"column_name": "variety_code", "rule": "upper", "action": "quarantine"},
    {"column_name": "crop", "rule": "lower", "action": "quarantine"},
    {"column_name": "crop", "rule": "map", "argument": "corn|mais", "value": "maize", "action": "quarantine"},
    {"column_name": "crop", "rule": "in_list", "argument": "maize|wheat|barley|sunflower|rapeseed", "action": "fail"}
  ],
  "version": "13392933807af439"
}
{% endset %}
{{ lakemill.silver('production', 'varieties', plan) }}
