"""What only a Databricks workspace needs: deployment, assets, migrations and their checks."""
