"""JSON APIs, through dlt's REST API source."""
