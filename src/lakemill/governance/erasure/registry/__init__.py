"""What stays of an erasure: keyed digests, and the means to tell the rows that they stand for."""

from lakemill.governance.erasure.registry.fields import Rows
from lakemill.governance.erasure.registry.filters import ErasureFilter, Matcher, Probe
from lakemill.governance.erasure.registry.key import Key
from lakemill.governance.erasure.registry.stored import Registry, move_erasures

__all__ = ["ErasureFilter", "Key", "Matcher", "Probe", "Registry", "Rows", "move_erasures"]
