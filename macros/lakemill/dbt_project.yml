name: lakemill
require-dbt-version: ">=1.11.0"
# Not `project`: dbt takes the names of schemas and tables only from the root project's macros.
macro-paths: [gold, plan, preview, rules, silver, sql, state, steps, trace, writes]

on-run-start: "{{ lakemill.take_locks() }}"
on-run-end: "{{ lakemill.release_locks() }}"

# The package has no models. This keeps its hooks out of the results of a build on DuckDB, which needs no lock.
models:
  lakemill:
    +enabled: "{{ target.type != 'duckdb' }}"
