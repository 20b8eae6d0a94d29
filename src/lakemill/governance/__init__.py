"""Who may see data, and how long it is kept: access, erasure, retention and backup."""
