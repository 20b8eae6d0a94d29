"""Starts the web app inside a Databricks App, whose command has no shell to expand the port with."""

import os
import sys

if __name__ == "__main__":
    port = os.environ.get("DATABRICKS_APP_PORT")
    if not port:
        # Anywhere else, anyone could send the headers that name the signed-in user.
        sys.exit("This is for a Databricks App. Elsewhere, run `lakemill serve`.")
    serve = ["serve", "--host", "0.0.0.0", "--port", port, "--auth", "databricks", *sys.argv[1:]]
    os.execv(sys.executable, [sys.executable, "-m", "lakemill", *serve])
