"""Saves edits as a git branch. The working tree, the index and the checked-out branch are never touched."""

import re
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from lakemill.errors import LakemillError
from lakemill.project import Project
from lakemill.seeds import select_tables
from lakemill.seeds.sync import refresh_macros, sync
from lakemill.ui.web.git import git
from lakemill.ui.web.proposals import BRANCHES, Proposals
from lakemill.ui.web.saving import Offer, written
from lakemill.ui.web.seed_edits import Edit, apply_edits

FOLDERS = ("seeds", "models", "macros", "expectations", "dbt_project.yml")


def propose(
    proposals: Proposals,
    scratch: Path,
    edits: Sequence[Edit],
    offers: Sequence[Offer],
    user: str,
    message: str,
) -> str:
    """Commit the edits, with what `sync` makes of them, on top of the main line. Returns the new branch."""
    project, repository, base = proposals.project, proposals.repository, proposals.fetch()
    prefix = git(repository, "rev-parse", "--show-prefix") if proposals.is_clone else ""
    name = re.sub(r"[^a-z0-9]+", "-", user.lower().partition("@")[0]).strip("-") or "user"
    branch = f"{BRANCHES}{name}/{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"

    tree = scratch / "tree"
    copy = Project(tree / prefix, project.target)
    copy.root.mkdir(parents=True)
    apart = {
        "GIT_DIR": git(repository, "rev-parse", "--absolute-git-dir"),
        "GIT_WORK_TREE": str(tree),
        "GIT_INDEX_FILE": str(scratch / "index"),
    }
    git(tree, "read-tree", base, **apart)
    files = git(tree, "ls-files", "-z", "--", *(prefix + folder for folder in FOLDERS), **apart)
    git(tree, "checkout-index", "-z", "--stdin", feed=files, **apart)
    if not (copy.root / "dbt_project.yml").exists():
        raise LakemillError("The remote's main line has no lakemill project at this place.")
    applied = apply_edits(copy.root, edits)
    with written(copy, applied, offers):
        refresh_macros(copy)
        domains = {edit.domain for edit in edits}
        sync(copy, select_tables(copy, None if "" in domains else domains))
    # Only these were checked out. To git, all else would look deleted.
    git(copy.root, "add", "--all", *(name for name in FOLDERS if (copy.root / name).exists()), **apart)

    author = {"NAME": user, "EMAIL": user if "@" in user else f"{name}@lakemill.invalid"}
    people = {f"GIT_{who}_{part}": value for who in ("AUTHOR", "COMMITTER") for part, value in author.items()}
    commit = git(
        repository, "commit-tree", git(tree, "write-tree", **apart), "-p", base, feed=message, **people
    )
    proposals.send(commit, branch)
    return branch
