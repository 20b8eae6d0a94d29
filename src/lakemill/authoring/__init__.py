"""Tools for those who write seeds: start a project, import, preview and review."""
