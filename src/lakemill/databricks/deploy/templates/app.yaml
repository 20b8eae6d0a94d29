# The web app as a Databricks App. `lakemill deploy app --target T` gathers it with the project.
# Further options of `lakemill serve` go at the end of the command.
command: [python, -m, lakemill.databricks.deploy.app]

# The target's own catalog and warehouse are added for you. For the owner's promote button,
# also name the environment where assets are authored:
#   - {name: LAKEMILL_DEV_CATALOG, value: dev}
#   - {name: LAKEMILL_DEV_HTTP_PATH, value: /sql/1.0/warehouses/ID}
env: []
