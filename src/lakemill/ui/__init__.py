"""What people use: the command line, the web app and the report."""
