"""One module a command. Each defines `register(app)`, and imports heavy libraries only when called."""
