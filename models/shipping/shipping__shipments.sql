{# Written by `lakemill sync`. Edit the seeds, not this file. #}
{% set plan %}
{
  "format": 1,
  "bronze": "fc672d5a6c7df3598abba28a1fd39584",
  "feeds": [
    {"source": "logistics", "timezone": "UTC", "is_snapshot": false}
  ],
  "key": ["shipment_id"],
  "order": [
    {"name": "shipped_at", "is_loose": false}
  ],
  "columns": [
    {"name": "shipment_id", "type": "text", "arrives_as": "text", "picks": [{"source": "logistics", "field": "shipmentId", "column": "shipment_id", "type": "text", "name": "shipment_id"}]},
    {"name": "customer_number", "type": "text", "arrives_as": "text", "picks": [{"source": "logistics", "field": "customer", "column": "customer", "type": "text", "name": "customer"}]},
    {"name": "shipped_at", "type": "timestamptz", "arrives_as": "text", "picks": [{"source": "logistics", "field": "shippedAt", "column": "shipped_at", "type": "text", "name": "shipped_at"}]},
    {"name": "carrier", "type": "text", "arrives_as": "text", "picks": [{"source": "logistics", "field": "carrier", "column": "carrier", "type": "text", "name": "carrier"}]},
    {"name": "item", "type": "json", "arrives_as": "json", "picks": [{"source": "logistics", "field": "item", "column": "item", "type": "json", "name": "item"}]},
    {"name": "lot_number", "type": "text", "arrives_as": "text", "picks": [{"source": "logistics", "field": "item", "column": "item", "type": "json", "path": ["lot"], "name": "item"}]},
    {"name": "weight_kg", "type": "decimal(10,1)", "arrives_as": "text", "picks": [{"source": "logistics", "field": "item", "column": "item", "type": "json", "path": ["kg"], "name": "item"}]}
  ],
  "cleansing": [
    {"step": "cleansed_1", "label": "customer_number: pad_left 5", "column": "customer_number", "type": "text", "rule": "pad_left", "macro": "clean_pad_left", "argument": 5},
    {"step": "cleansed_1", "label": "lot_number: trim", "column": "lot_number", "type": "text", "rule": "trim", "macro": "clean_trim"},
    {"step": "cleansed_2", "label": "lot_number: upper", "column": "lot_number", "type": "text", "rule": "upper", "macro": "clean_upper"},
    {"step": "cleansed_3", "label": "lot_number: regex_replace ^L(?:OT)?[ -]* L", "column": "lot_number", "type": "text", "rule": "regex_replace", "macro": "clean_regex_replace", "argument": "^L(?:OT)?[ -]*", "regex": {"duckdb": "^L(?:OT)?[ -]*", "databricks": "(?>^L(?:OT)?[ -]*)(?:(?!\\G)|\\A)", "groups": 0}, "value": "L", "replacement": ["L"]},
    {"step": "typed_4", "label": "shipped_at: type timestamptz", "column": "shipped_at", "type": "text", "gives": "timestamptz"},
    {"step": "typed_4", "label": "weight_kg: type decimal(10,1)", "column": "weight_kg", "type": "text", "gives": "decimal(10,1)"}
  ],
  "checks": [
    {"label": "lot_number: not_null", "column": "lot_number", "type": "text", "rule": "not_null", "macro": "check_not_null"},
    {"label": "lot_number: matches L\\d{6}", "column": "lot_number", "type": "text", "rule": "matches", "macro": "check_matches", "argument": "L\\d{6}", "regex": {"duckdb": "L\\d{6}", "databricks": "L\\d{6}", "groups": 0}},
    {"label": "lot_number: references production.lots.lot_number", "column": "lot_number", "type": "text", "rule": "references", "macro": "check_references", "argument": "production.lots.lot_number", "model": "production__lots", "matches": [{"ours": "lot_number", "our_type": "text", "theirs": "lot_number", "their_type": "text"}]},
    {"label": "customer_number: references customers.customer_number", "column": "customer_number", "type": "text", "rule": "references", "macro": "check_references", "argument": "customers.customer_number", "model": "shipping__customers", "matches": [{"ours": "customer_number", "our_type": "text", "theirs": "customer_number", "their_type": "text"}]},
    {"label": "weight_kg: min 0.1", "column": "weight_kg", "type": "decimal(10,1)", "rule": "min", "macro": "check_min", "argument": "0.1"},
    {"label": "carrier: not_null when weight_kg > 500", "column": "carrier", "type": "text", "rule": "not_null", "macro": "check_not_null", "action": "warn", "when": {"duckdb": "\"weight_kg\" > 500", "databricks": "`weight_kg` > 500"}, "needs": ["carrier", "weight_kg"]}
  ],
  "table_checks": [
    {"label": "row_count 1..", "rule": "row_count", "low": "1", "aggregate": "count"}
  ],
  "maybe_absent": ["lot_number", "weight_kg"],
  "reads": {
    "production__lots": {"columns": {"lot_number": "text"}, "has_history": false, "is_generated": true},
    "shipping__customers": {"columns": {"customer_number": "text"}, "has_history": true, "is_generated": true}
  },
  "notes": {
    "": "What left the warehouse."
  },
  "in_force": [
    {"column_name": "customer_number", "rule": "pad_left", "argument": "5", "action": "quarantine"},
    {"column_name": "lot_number", "rule": "trim", "action": "quarantine"},
    {"column_name": "lot_number", "rule": "upper", "action": "quarantine"},
    {"column_name": "lot_number", "rule": "regex_replace", "argument": "^L(?:OT)?[ -]*", "value": "L", "action": "quarantine"},
    {"column_name": "lot_number", "rule": "not_null", "action": "quarantine"},
    {"column_name": "lot_number", "rule": "matches", "argument": "L\\d{6}", "action": "quarantine"},
    {"column_name": "lot_number", "rule": "references", "argument": "production.lots.lot_number", "action": "quarantine"},
    {"column_name": "customer_number", "rule": "references", "argument": "customers.customer_number", "action": "quarantine"},
    {"column_name": "weight_kg", "rule": "min", "argument": "0.1", "action": "quarantine"},
    {"column_name": "carrier", "rule": "not_null", "action": "warn", "condition": "weight_kg > 500"},
    {"rule": "row_count", "argument": "1..", "action": "quarantine"}
  ],
  "version": "948119890db60358"
}
{% endset %}
{{ lakemill.silver('shipping', 'shipments', plan) }}
-- depends_on: {{ ref('production__lots') }}
-- depends_on: {{ ref('shipping__customers') }}
