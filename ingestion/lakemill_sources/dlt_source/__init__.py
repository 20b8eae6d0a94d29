"""Any dlt source, from a project's own code or an installed package."""
