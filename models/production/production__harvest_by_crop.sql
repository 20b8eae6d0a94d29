{# Written by `lakemill sync`. Edit the seeds, not this file. #}
{% set plan %}
{
  "format": 1,
  "feeds": [
    {"source": "mart", "timezone": "Europe/Berlin"}
  ],
  "tables": [
    {"alias": "l", "model": "production__lots"},
    {"alias": "v", "model": "production__varieties", "is_current": true, "on": {"duckdb": "\"v\".\"variety_code\" = \"l\".\"variety_code\"", "databricks": "`v`.`variety_code` = `l`.`variety_code`"}, "shown": ["variety_code"]},
    {"alias": "g", "model": "production__growers", "on": {"duckdb": "\"g\".\"grower_id\" = \"l\".\"grower_id\"", "databricks": "`g`.`grower_id` = `l`.`grower_id`"}, "shown": ["grower_id"]}
  ],
  "outputs": [
    {"name": "crop", "type": "text", "sql": {"duckdb": "\"v\".\"crop\"", "databricks": "`v`.`crop`"}, "is_grouped": true},
    {"name": "country", "type": "text", "sql": {"duckdb": "\"g\".\"country\"", "databricks": "`g`.`country`"}, "is_grouped": true},
    {"name": "lots", "type": "integer", "sql": {"duckdb": "cast(count(*) as bigint)", "databricks": "cast(count(*) as bigint)"}},
    {"name": "net_kg", "type": "decimal(38,1)", "sql": {"duckdb": "cast(sum(\"l\".\"net_kg\") as decimal(38,1))", "databricks": "cast(sum(`l`.`net_kg`) as decimal(38,1))"}}
  ],
  "reads": {
    "production__growers": {"columns": {"grower_id": "integer", "country": "text"}, "has_history": false, "is_generated": true},
    "production__lots": {"columns": {"variety_code": "text", "grower_id": "integer", "net_kg": "decimal(10,1)"}, "has_history": false, "is_generated": true},
    "production__varieties": {"columns": {"variety_code": "text", "crop": "text"}, "has_history": true, "is_generated": true}
  },
  "notes": {
    "": "Seed harvested by crop and country."
  },
  "in_force": [
    {"column_name": "net_kg", "rule": "total_matches", "argument": "lots.net_kg", "action": "quarantine"}
  ],
  "version": "0382d89e6d56c4bc"
}
{% endset %}
{{ lakemill.gold('production', 'harvest_by_crop', plan) }}
-- depends_on: {{ ref('production__growers') }}
-- depends_on: {{ ref('production__lots') }}
-- depends_on: {{ ref('production__varieties') }}
