"""Genie spaces and AI/BI dashboards as code: pulled from where they are authored, and promoted."""

from lakemill.databricks.assets.delivery import Outcome
from lakemill.databricks.assets.inventory import Listed, inventory
from lakemill.databricks.assets.log import Entry
from lakemill.databricks.assets.promote import history, promote, promote_as_owner, rollback
from lakemill.databricks.assets.pull import Pulled, pull
from lakemill.databricks.assets.registry import NotOwner, is_owner

__all__ = [
    "Entry",
    "Listed",
    "NotOwner",
    "Outcome",
    "Pulled",
    "history",
    "inventory",
    "is_owner",
    "promote",
    "promote_as_owner",
    "pull",
    "rollback",
]
