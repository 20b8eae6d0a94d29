"""Finds a person's rows, and removes them and their traces."""
