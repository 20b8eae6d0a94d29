"""What stays of an erasure: keyed digests, and the means to tell the rows that they stand for."""

from lakemill.governance.erasure.registry.book import Book
from lakemill.governance.erasure.registry.key import Key
from lakemill.governance.erasure.registry.sieve import Probe, Rows, Sieve

__all__ = ["Book", "Key", "Probe", "Rows", "Sieve"]
