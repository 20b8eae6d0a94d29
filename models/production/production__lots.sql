{# Written by `lakemill sync`. Edit the seeds, not this file. #}
{% set plan %}
{
  "format": 1,
  "bronze": "71f34c1cf42148ea4e669866a722a141",
  "feeds": [
    {"source": "erp", "timezone": "Europe/Berlin", "is_snapshot": false, "deleted_when": {"duckdb": "\"status\" = 'cancelled'", "databricks": "`status` = 'cancelled'"}}
  ],
  "key": ["lot_number"],
  "order": [
    {"name": "updated_at", "is_loose": false}
  ],
  "columns": [
    {"name": "lot_number", "type": "text", "arrives_as": "text", "picks": [{"source": "erp", "field": "LotNo", "column": "lot_no", "type": "text", "name": "lot_no"}]},
    {"name": "variety_code", "type": "text", "arrives_as": "text", "picks": [{"source": "erp", "field": "VarietyCode", "column": "variety_code", "type": "text", "name": "variety_code"}]},
    {"name": "grower_id", "type": "integer", "arrives_as": "integer", "picks": [{"source": "erp", "field": "GrowerId", "column": "grower_id", "type": "integer", "name": "grower_id"}]},
    {"name": "harvested_on", "type": "date", "arrives_as": "text", "picks": [{"source": "erp", "field": "HarvestDate", "column": "harvest_date", "type": "text", "name": "harvest_date"}]},
    {"name": "gross_kg", "type": "decimal(10,1)", "arrives_as": "double", "picks": [{"source": "erp", "field": "GrossKg", "column": "gross_kg", "type": "double", "name": "gross_kg"}]},
    {"name": "tare_kg", "type": "decimal(10,1)", "arrives_as": "double", "picks": [{"source": "erp", "field": "TareKg", "column": "tare_kg", "type": "double", "name": "tare_kg"}]},
    {"name": "status", "type": "text", "arrives_as": "text", "picks": [{"source": "erp", "field": "Status", "column": "status", "type": "text", "name": "status"}]},
    {"name": "updated_at", "type": "timestamp", "arrives_as": "timestamp", "picks": [{"source": "erp", "field": "UpdatedAt", "column": "updated_at", "type": "timestamp", "name": "updated_at"}]},
    {"name": "net_kg", "type": "decimal(10,1)"}
  ],
  "cleansing": [
    {"step": "cleansed_1", "label": "variety_code: trim", "column": "variety_code", "type": "text", "rule": "trim", "macro": "clean_trim"},
    {"step": "cleansed_1", "label": "lot_number: trim", "column": "lot_number", "type": "text", "rule": "trim", "macro": "clean_trim"},
    {"step": "cleansed_1", "label": "status: lower", "column": "status", "type": "text", "rule": "lower", "macro": "clean_lower"},
    {"step": "cleansed_2", "label": "variety_code: upper", "column": "variety_code", "type": "text", "rule": "upper", "macro": "clean_upper"},
    {"step": "cleansed_2", "label": "lot_number: upper", "column": "lot_number", "type": "text", "rule": "upper", "macro": "clean_upper"},
    {"step": "cleansed_3", "label": "lot_number: regex_replace ^L(?:OT)?[ -]* L", "column": "lot_number", "type": "text", "rule": "regex_replace", "macro": "clean_regex_replace", "argument": "^L(?:OT)?[ -]*", "regex": {"duckdb": "^L(?:OT)?[ -]*", "databricks": "(?>^L(?:OT)?[ -]*)(?:(?!\\G)|\\A)", "groups": 0}, "value": "L", "replacement": ["L"]},
    {"step": "typed_4", "label": "harvested_on: type date", "column": "harvested_on", "type": "text", "gives": "date", "formats": {"": [{"regex": "([1-9]\\d{3}|000[1-9])-(0?[1-9]|1[0-2])-([0-2]?\\d|3[01])", "fields": ["year", "month", "day"], "strptime": "%Y-%m-%d"}, {"regex": "([0-2]?\\d|3[01])\\.(0?[1-9]|1[0-2])\\.([1-9]\\d{3}|000[1-9])", "fields": ["day", "month", "year"], "strptime": "%d.%m.%Y"}]}},
    {"step": "typed_4", "label": "gross_kg: type decimal(10,1)", "column": "gross_kg", "type": "double", "gives": "decimal(10,1)"},
    {"step": "typed_4", "label": "tare_kg: type decimal(10,1)", "column": "tare_kg", "type": "double", "gives": "decimal(10,1)"},
    {"step": "adjusted_5", "label": "tare_kg: default 0", "column": "tare_kg", "type": "decimal(10,1)", "rule": "default", "macro": "adjust_default", "argument": "0"},
    {"step": "adjusted_6", "label": "net_kg: expression gross_kg - tare_kg", "column": "net_kg", "type": "text", "rule": "expression", "macro": "adjust_expression", "sql": {"duckdb": "cast(\"gross_kg\" - \"tare_kg\" as decimal(11,1))", "databricks": "cast(`gross_kg` - `tare_kg` as decimal(11,1))"}, "gives": "decimal(11,1)"},
    {"step": "adjusted_7", "label": "net_kg: type decimal(10,1)", "column": "net_kg", "type": "decimal(11,1)", "gives": "decimal(10,1)"}
  ],
  "checks": [
    {"label": "lot_number: not_null", "column": "lot_number", "type": "text", "rule": "not_null", "macro": "check_not_null"},
    {"label": "lot_number: matches L\\d{6}", "column": "lot_number", "type": "text", "rule": "matches", "macro": "check_matches", "argument": "L\\d{6}", "regex": {"duckdb": "L\\d{6}", "databricks": "L\\d{6}", "groups": 0}},
    {"label": "net_kg: between 1..30000", "column": "net_kg", "type": "decimal(10,1)", "rule": "between", "macro": "check_between", "limit": {"text": "10%", "percent": 10.0}, "low": "1", "high": "30000", "needs": ["gross_kg", "tare_kg"]},
    {"label": "variety_code: references varieties.variety_code", "column": "variety_code", "type": "text", "rule": "references", "macro": "check_references", "argument": "varieties.variety_code", "model": "production__varieties", "matches": [{"ours": "variety_code", "our_type": "text", "theirs": "variety_code", "their_type": "text"}]},
    {"label": "grower_id: references growers.grower_id", "column": "grower_id", "type": "integer", "rule": "references", "macro": "check_references", "argument": "growers.grower_id", "model": "production__growers", "matches": [{"ours": "grower_id", "our_type": "integer", "theirs": "grower_id", "their_type": "integer"}]}
  ],
  "table_checks": [
    {"label": "row_count 100..", "rule": "row_count", "low": "100", "aggregate": "count"},
    {"label": "row_count_change 25%", "rule": "row_count_change", "aggregate": "count", "allowed": {"text": "25%", "percent": 25.0}}
  ],
  "reads": {
    "production__growers": {"columns": {"grower_id": "integer"}, "has_history": false, "is_generated": true},
    "production__varieties": {"columns": {"variety_code": "text"}, "has_history": true, "is_generated": true}
  },
  "notes": {
    "": "One harvest of one variety from one grower.",
    "lot_number": "L and six digits.",
    "net_kg": "Gross weight less tare."
  },
  "in_force": [
    {"column_name": "variety_code", "rule": "trim", "action": "quarantine"},
    {"column_name": "variety_code", "rule": "upper", "action": "quarantine"},
    {"column_name": "lot_number", "rule": "trim", "action": "quarantine"},
    {"column_name": "lot_number", "rule": "upper", "action": "quarantine"},
    {"column_name": "lot_number", "rule": "regex_replace", "argument": "^L(?:OT)?[ -]*", "value": "L", "action": "quarantine"},
    {"column_name": "lot_number", "rule": "not_null", "action": "quarantine"},
    {"column_name": "lot_number", "rule": "matches", "argument": "L\\d{6}", "action": "quarantine"},
    {"column_name": "status", "rule": "lower", "action": "quarantine"},
    {"column_name": "tare_kg", "rule": "default", "argument": "0", "action": "quarantine"},
    {"column_name": "net_kg", "rule": "expression", "argument": "gross_kg - tare_kg", "action": "quarantine"},
    {"column_name": "net_kg", "rule": "between", "argument": "1..30000", "action": "quarantine", "max_violations": "10%"},
    {"column_name": "variety_code", "rule": "references", "argument": "varieties.variety_code", "action": "quarantine"},
    {"column_name": "grower_id", "rule": "references", "argument": "growers.grower_id", "action": "quarantine"},
    {"rule": "row_count", "argument": "100..", "action": "quarantine"},
    {"rule": "row_count_change", "argument": "25%", "action": "quarantine"}
  ],
  "version": "639ea1935ad5c9ac"
}
{% endset %}
{{ lakemill.silver('production', 'lots', plan) }}
-- depends_on: {{ ref('production__growers') }}
-- depends_on: {{ ref('production__varieties') }}
