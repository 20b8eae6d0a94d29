{# Written by `lakemill sync`. Edit the seeds, not this file. #}
{% set plan %}
{
  "format": 1,
  "feeds": [
    {"source": "mart", "timezone": "UTC"}
  ],
  "tables": [
    {"alias": "s", "model": "shipping__shipments"},
    {"alias": "c", "model": "shipping__customers", "on": {"duckdb": "\"c\".\"customer_number\" = \"s\".\"customer_number\"", "databricks": "`c`.`customer_number` = `s`.`customer_number`"}, "shown": ["customer_number"], "as_of": {"is_scd2": true, "time": {"sql": {"duckdb": "\"s\".\"shipped_at\"", "databricks": "`s`.`shipped_at`"}, "type": "timestamptz", "timezone": "UTC"}, "start": {"sql": {"duckdb": "\"c\".\"_valid_from\"", "databricks": "`c`.`_valid_from`"}, "type": "timestamptz", "timezone": "UTC"}, "end": {"sql": {"duckdb": "\"c\".\"_valid_to\"", "databricks": "`c`.`_valid_to`"}, "type": "timestamptz", "timezone": "UTC"}}},
    {"alias": "l", "model": "production__lots", "on": {"duckdb": "\"l\".\"lot_number\" = \"s\".\"lot_number\"", "databricks": "`l`.`lot_number` = `s`.`lot_number`"}, "shown": ["lot_number"]},
    {"alias": "v", "model": "production__varieties", "on": {"duckdb": "\"v\".\"variety_code\" = \"l\".\"variety_code\"", "databricks": "`v`.`variety_code` = `l`.`variety_code`"}, "shown": ["variety_code"], "as_of": {"is_scd2": true, "time": {"sql": {"duckdb": "\"s\".\"shipped_at\"", "databricks": "`s`.`shipped_at`"}, "type": "timestamptz", "timezone": "UTC"}, "start": {"sql": {"duckdb": "\"v\".\"_valid_from\"", "databricks": "`v`.`_valid_from`"}, "type": "timestamptz", "timezone": "Europe/Berlin"}, "end": {"sql": {"duckdb": "\"v\".\"_valid_to\"", "databricks": "`v`.`_valid_to`"}, "type": "timestamptz", "timezone": "Europe/Berlin"}}}
  ],
  "filters": [
    {"duckdb": "\"c\".\"region\" <> 'internal'", "databricks": "`c`.`region` <> 'internal'"}
  ],
  "outputs": [
    {"name": "region", "type": "text", "sql": {"duckdb": "\"c\".\"region\"", "databricks": "`c`.`region`"}, "is_grouped": true},
    {"name": "crop", "type": "text", "sql": {"duckdb": "\"v\".\"crop\"", "databricks": "`v`.`crop`"}, "is_grouped": true},
    {"name": "weight_kg", "type": "decimal(38,1)", "sql": {"duckdb": "cast(sum(\"s\".\"weight_kg\") as decimal(38,1))", "databricks": "cast(sum(`s`.`weight_kg`) as decimal(38,1))"}},
    {"name": "revenue_eur", "type": "decimal(38,2)", "sql": {"duckdb": "cast(round(sum(\"s\".\"weight_kg\" * \"v\".\"list_price\"), 2) as decimal(38,2))", "databricks": "cast(round(sum(`s`.`weight_kg` * `v`.`list_price`), 2) as decimal(38,2))"}}
  ],
  "reads": {
    "production__lots": {"columns": {"lot_number": "text", "variety_code": "text"}, "has_history": false, "is_generated": true},
    "production__varieties": {"columns": {"variety_code": "text", "_valid_from": "timestamptz", "_valid_to": "timestamptz", "crop": "text", "list_price": "decimal(8,2)"}, "has_history": true, "is_generated": true},
    "shipping__customers": {"columns": {"customer_number": "text", "_valid_from": "timestamptz", "_valid_to": "timestamptz", "region": "text"}, "has_history": true, "is_generated": true},
    "shipping__shipments": {"columns": {"customer_number": "text", "shipped_at": "timestamptz", "lot_number": "text", "weight_kg": "decimal(10,1)"}, "has_history": false, "is_generated": true}
  },
  "notes": {
    "": "Sales at the list price of the day of shipping."
  },
  "version": "5bae40a2231887d7"
}
{% endset %}
{{ lakemill.gold('shipping', 'sales_by_region', plan) }}
-- depends_on: {{ ref('production__lots') }}
-- depends_on: {{ ref('production__varieties') }}
-- depends_on: {{ ref('shipping__customers') }}
-- depends_on: {{ ref('shipping__shipments') }}
