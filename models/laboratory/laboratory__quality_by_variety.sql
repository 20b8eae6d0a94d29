{# Written by `lakemill sync`. Edit the seeds, not this file. #}
{% set plan %}
{
  "format": 1,
  "feeds": [
    {"source": "mart", "timezone": "Europe/Berlin"}
  ],
  "tables": [
    {"alias": "t", "model": "laboratory__germination_tests"},
    {"alias": "l", "model": "production__lots", "on": {"duckdb": "\"l\".\"lot_number\" = \"t\".\"lot_number\"", "databricks": "`l`.`lot_number` = `t`.`lot_number`"}, "shown": ["lot_number"]}
  ],
  "outputs": [
    {"name": "variety_code", "type": "text", "sql": {"duckdb": "\"l\".\"variety_code\"", "databricks": "`l`.`variety_code`"}, "is_grouped": true},
    {"name": "tests", "type": "integer", "sql": {"duckdb": "cast(count(*) as bigint)", "databricks": "cast(count(*) as bigint)"}},
    {"name": "germination_pct", "type": "double", "sql": {"duckdb": "cast(coalesce(cast(cast(round(try_cast(cast(avg(\"t\".\"germination_pct\") as varchar) as decimal(38,20)), 1) as varchar) as double), avg(\"t\".\"germination_pct\")) as double)", "databricks": "cast(round(avg(cast(`t`.`germination_pct` as double)), 1) as double)"}},
    {"name": "below_standard", "type": "integer", "sql": {"duckdb": "cast(count(case when \"t\".\"germination_pct\" < 85 then 1 end) as bigint)", "databricks": "cast(count(case when `t`.`germination_pct` < 85 then 1 end) as bigint)"}}
  ],
  "reads": {
    "laboratory__germination_tests": {"columns": {"lot_number": "text", "germination_pct": "decimal(4,1)"}, "has_history": false, "is_generated": true},
    "production__lots": {"columns": {"lot_number": "text", "variety_code": "text"}, "has_history": false, "is_generated": true}
  },
  "notes": {
    "": "How well each variety germinates.",
    "below_standard": "Tests under the 85% that certification asks for."
  },
  "version": "53b0d430af81ed3b"
}
{% endset %}
{{ lakemill.gold('laboratory', 'quality_by_variety', plan) }}
-- depends_on: {{ ref('laboratory__germination_tests') }}
-- depends_on: {{ ref('production__lots') }}
