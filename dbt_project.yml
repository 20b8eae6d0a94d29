name: lakehouse
profile: lakemill
require-dbt-version: ">=1.11.0"

model-paths: [models]
macro-paths: [macros]
# dbt checks that lakemill's seeds are those that were compiled. Ordinary dbt seeds go in seeds/_dbt.
seed-paths: [seeds]
test-paths: [dbt_tests]

flags:
  send_anonymous_usage_stats: false
  cache_selected_only: true
  # At `debug`, the log would hold an engine's errors whole, and those can quote a value that is masked.
  log_level_file: info

models:
  lakehouse:
    +materialized: table
    # lakemill sync: tags for hand-written models start here
    "shipping": {+tags: domain_shipping}
    # lakemill sync: and end here
