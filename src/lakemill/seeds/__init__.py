"""The seeds: read, checked and turned into frozen records."""

from lakemill.seeds.reading import SeedProblems, read_seeds
from lakemill.seeds.selection import select_tables

__all__ = ["SeedProblems", "read_seeds", "select_tables"]
