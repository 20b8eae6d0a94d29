"""A plugin that dbt 1 finds by name. It refreshes stale plans before dbt parses, and does nothing else."""

import os
from pathlib import Path

from dbt.flags import get_flags
from dbt.plugins.manager import dbtPlugin
from dbt_common.invocation import get_invocation_id

BUILDING = ("build", "run", "retry")
NOT_PARSING = ("clean", "debug", "deps", "init")


class Lakemill(dbtPlugin):
    def initialize(self) -> None:
        flags = get_flags()
        root = Path(flags.PROJECT_DIR).absolute()
        is_needed = flags.WHICH not in NOT_PARSING and not os.environ.get("LAKEMILL_PLANS_CURRENT")
        if is_needed and (root / "macros" / "lakemill" / "dbt_project.yml").is_file():
            from lakemill.project import LOCAL, Project
            from lakemill.seeds.sync.before_dbt import refresh_before_dbt

            named = os.environ.get("LAKEMILL_TARGET", LOCAL)
            target = (named if flags.TARGET in (None, "other") else flags.TARGET).lower()
            refresh_before_dbt(Project(root, target), get_invocation_id(), will_build=flags.WHICH in BUILDING)


plugins = [] if os.environ.get("LAKEMILL_PLAIN_DBT") else [Lakemill]
