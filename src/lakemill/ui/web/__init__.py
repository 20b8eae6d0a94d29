"""The web app, its REST API and the report API. Like `run`, it composes the capabilities."""
