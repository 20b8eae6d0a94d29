{# Written by `lakemill sync`. Edit the seeds, not this file. #}
{% set plan %}
{
  "format": 1,
  "bronze": "ba34797377743eacc9d2e7eede56cf0d",
  "feeds": [
    {"source": "lab", "timezone": "Europe/Berlin", "is_snapshot": false}
  ],
  "key": ["sample_id"],
  "order": [
    {"name": "tested_on", "is_loose": false}
  ],
  "columns": [
    {"name": "sample_id", "type": "text", "arrives_as": "text", "picks": [{"source": "lab", "field": "Probe", "column": "probe", "type": "text", "name": "probe"}]},
    {"name": "lot_number", "type": "text", "arrives_as": "text", "picks": [{"source": "lab", "field": "Partie", "column": "partie", "type": "text", "name": "partie"}]},
    {"name": "tested_on", "type": "date", "arrives_as": "text", "picks": [{"source": "lab", "field": "Prüfdatum", "column": "prüfdatum", "type": "text", "name": "prüfdatum"}]},
    {"name": "germination_pct", "type": "decimal(4,1)", "arrives_as": "text", "picks": [{"source": "lab", "field": "Keimfähigkeit", "column": "keimfähigkeit", "type": "text", "name": "keimfähigkeit"}]},
    {"name": "moisture_pct", "type": "decimal(4,1)", "arrives_as": "text", "picks": [{"source": "lab", "field": "Feuchte", "column": "feuchte", "type": "text", "name": "feuchte"}]},
    {"name": "laboratory", "type": "text", "arrives_as": "text", "picks": [{"source": "lab", "field": "Labor", "column": "labor", "type": "text", "name": "labor"}]}
  ],
  "cleansing": [
    {"step": "cleansed_1", "label": "lot_number: trim", "column": "lot_number", "type": "text", "rule": "trim", "macro": "clean_trim"},
    {"step": "cleansed_1", "label": "germination_pct: null_if n/a|-", "column": "germination_pct", "type": "text", "rule": "null_if", "macro": "clean_null_if", "arguments": ["n/a", "-"]},
    {"step": "cleansed_1", "label": "moisture_pct: null_if n/a|-", "column": "moisture_pct", "type": "text", "rule": "null_if", "macro": "clean_null_if", "arguments": ["n/a", "-"]},
    {"step": "cleansed_2", "label": "lot_number: upper", "column": "lot_number", "type": "text", "rule": "upper", "macro": "clean_upper"},
    {"step": "cleansed_3", "label": "lot_number: regex_replace ^L(?:OT)?[ -]* L", "column": "lot_number", "type": "text", "rule": "regex_replace", "macro": "clean_regex_replace", "argument": "^L(?:OT)?[ -]*", "regex": {"duckdb": "^L(?:OT)?[ -]*", "databricks": "(?>^L(?:OT)?[ -]*)(?:(?!\\G)|\\A)", "groups": 0}, "value": "L", "replacement": ["L"]},
    {"step": "typed_4", "label": "tested_on: type date", "column": "tested_on", "type": "text", "gives": "date", "formats": {"": [{"regex": "([0-2]?\\d|3[01])\\.(0?[1-9]|1[0-2])\\.([1-9]\\d{3}|000[1-9])", "fields": ["day", "month", "year"], "strptime": "%d.%m.%Y"}]}},
    {"step": "typed_4", "label": "germination_pct: type decimal(4,1)", "column": "germination_pct", "type": "text", "gives": "decimal(4,1)", "formats": {"": {"point": ",", "group": "."}}},
    {"step": "typed_4", "label": "moisture_pct: type decimal(4,1)", "column": "moisture_pct", "type": "text", "gives": "decimal(4,1)", "formats": {"": {"point": ",", "group": "."}}}
  ],
  "checks": [
    {"label": "lot_number: not_null", "column": "lot_number", "type": "text", "rule": "not_null", "macro": "check_not_null"},
    {"label": "lot_number: matches L\\d{6}", "column": "lot_number", "type": "text", "rule": "matches", "macro": "check_matches", "argument": "L\\d{6}", "regex": {"duckdb": "L\\d{6}", "databricks": "L\\d{6}", "groups": 0}},
    {"label": "lot_number: references production.lots.lot_number", "column": "lot_number", "type": "text", "rule": "references", "macro": "check_references", "argument": "production.lots.lot_number", "model": "production__lots", "matches": [{"ours": "lot_number", "our_type": "text", "theirs": "lot_number", "their_type": "text"}]},
    {"label": "germination_pct: between 0..100", "column": "germination_pct", "type": "decimal(4,1)", "rule": "between", "macro": "check_between", "low": "0", "high": "100"},
    {"label": "moisture_pct: between 0..100", "column": "moisture_pct", "type": "decimal(4,1)", "rule": "between", "macro": "check_between", "low": "0", "high": "100"},
    {"label": "germination_pct: not_null", "column": "germination_pct", "type": "decimal(4,1)", "rule": "not_null", "macro": "check_not_null"},
    {"label": "moisture_pct: max 14", "column": "moisture_pct", "type": "decimal(4,1)", "rule": "max", "macro": "check_max", "action": "warn", "argument": "14"},
    {"label": "tested_on: not_in_future", "column": "tested_on", "type": "date", "rule": "not_in_future", "macro": "check_not_in_future"},
    {"label": "laboratory: not_in_list TEST", "column": "laboratory", "type": "text", "rule": "not_in_list", "macro": "check_not_in_list", "action": "drop", "arguments": ["TEST"]}
  ],
  "table_checks": [
    {"label": "germination_pct: avg_between 85..100", "column": "germination_pct", "type": "decimal(4,1)", "rule": "avg_between", "low": "85", "high": "100", "aggregate": "avg"}
  ],
  "reads": {
    "production__lots": {"columns": {"lot_number": "text"}, "has_history": false, "is_generated": true}
  },
  "notes": {
    "": "The laboratory's monthly export. A retest repeats its sample number.",
    "germination_pct": "Share of seeds that grew into normal seedlings."
  },
  "in_force": [
    {"column_name": "lot_number", "rule": "trim", "action": "quarantine"},
    {"column_name": "lot_number", "rule": "upper", "action": "quarantine"},
    {"column_name": "lot_number", "rule": "regex_replace", "argument": "^L(?:OT)?[ -]*", "value": "L", "action": "quarantine"},
    {"column_name": "lot_number", "rule": "not_null", "action": "quarantine"},
    {"column_name": "lot_number", "rule": "matches", "argument": "L\\d{6}", "action": "quarantine"},
    {"column_name": "lot_number", "rule": "references", "argument": "production.lots.lot_number", "action": "quarantine"},
    {"column_name": "*_pct", "rule": "null_if", "argument": "n/a|-", "action": "quarantine"},
    {"column_name": "*_pct", "rule": "between", "argument": "0..100", "action": "quarantine"},
    {"column_name": "germination_pct", "rule": "not_null", "action": "quarantine"},
    {"column_name": "moisture_pct", "rule": "max", "argument": "14", "action": "warn"},
    {"column_name": "tested_on", "rule": "not_in_future", "action": "quarantine"},
    {"column_name": "laboratory", "rule": "not_in_list", "argument": "TEST", "action": "drop"},
    {"column_name": "germination_pct", "rule": "avg_between", "argument": "85..100", "action": "quarantine"},
    {"column_name": "moisture_pct", "rule": "null_rate", "argument": "10%", "action": "warn"}
  ],
  "version": "de8d85ada1e45462"
}
{% endset %}
{{ lakemill.silver('laboratory', 'germination_tests', plan) }}
-- depends_on: {{ ref('production__lots') }}
