"""Saves edits as a git branch. The working tree, the index and the checked-out branch are never touched."""

import os
import re
import subprocess
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from lakemill.errors import LakemillError, UsageError
from lakemill.project import Project
from lakemill.secrets import without_passwords
from lakemill.seeds import select_tables
from lakemill.seeds.sync import refresh_macros, sync
from lakemill.ui.web.refusals import Refusal
from lakemill.ui.web.saving import Offer, written
from lakemill.ui.web.seed_edits import Edit, apply_edits

FOLDERS = ("seeds", "models", "macros", "expectations", "dbt_project.yml")
GIT_SECONDS = 300


def git(folder: Path, *arguments: str, feed: str = "", **settings: str) -> str:
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0", **settings}
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=environment,
            input=feed.encode(errors="replace"),
            capture_output=True,
            timeout=GIT_SECONDS,
        )
    except FileNotFoundError:
        raise UsageError("Saving for review needs git. Install it.") from None
    except subprocess.TimeoutExpired:
        raise LakemillError(f"git {arguments[0]} did not end in {GIT_SECONDS} s.") from None
    if done.returncode:
        said = re.sub(r"://[^/@\s]+@", "://", without_passwords(done.stderr.decode(errors="replace")))
        raise LakemillError(f"git {arguments[0]} failed: {said.strip()}")
    return done.stdout.decode(errors="replace").strip()


def is_in_git(project: Project) -> bool:
    try:
        return bool(git(project.root, "ls-tree", "HEAD", "dbt_project.yml"))
    except UsageError:
        raise
    except LakemillError:
        return False


def propose(
    project: Project,
    scratch: Path,
    edits: Sequence[Edit],
    offers: Sequence[Offer],
    user: str,
    message: str,
    remote: str,
) -> str:
    """Commit the edits, with what `sync` makes of them, on top of the main line. Returns the new branch."""
    repository, prefix, base = project.root, "", "HEAD"
    if is_in_git(project):
        prefix = git(repository, "rev-parse", "--show-prefix")
    else:
        git(scratch, "init", "--quiet", "--bare", "repository")
        repository = scratch / "repository"
    name = re.sub(r"[^a-z0-9]+", "-", user.lower().partition("@")[0]).strip("-") or "user"
    branch = f"lakemill/{name}/{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"
    if remote:
        base = "refs/lakemill/base"
        git(repository, "fetch", "--quiet", "--no-write-fetch-head", "--", remote, f"+HEAD:{base}")
    base = git(repository, "rev-parse", base)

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
    try:
        applied = apply_edits(copy.root, edits)
    except Refusal as conflict:
        raise Refusal(
            409,
            f"The main line's {conflict.details['file']} is not the one that this server shows. "
            "Ask for the server to be updated.",
        ) from None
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
    if remote:
        git(repository, "push", "--quiet", "--", remote, f"{commit}:refs/heads/{branch}")
    else:
        git(repository, "update-ref", f"refs/heads/{branch}", commit)
    return branch
