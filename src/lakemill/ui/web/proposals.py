"""What became of each proposal, and keeping the served seeds at the main line."""

import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from lakemill.errors import LakemillError
from lakemill.project import Project
from lakemill.ui.web.git import git, is_in_git

BASE = "refs/lakemill/base"
SENT, OPEN = "refs/lakemill/sent/", "refs/lakemill/open/"
BRANCHES = "lakemill/"
FOLLOWED = ("seeds", "models", "expectations")


class Proposals:
    def __init__(self, project: Project, remote: str) -> None:
        self.project, self.remote = project, remote
        self.states: dict[str, str] = {}
        """By branch: `proposed`, `merged`, or `closed` when its branch went and its change did not arrive."""
        self.notice = ""
        """Why the server is behind the main line, or may be."""
        self._fetching = threading.Lock()

    @cached_property
    def is_clone(self) -> bool:
        return is_in_git(self.project)

    @cached_property
    def repository(self) -> Path:
        if self.is_clone:
            return self.project.root
        self.project.store.mkdir(parents=True, exist_ok=True)
        git(self.project.store, "init", "--quiet", "--bare", "proposals.git")
        return self.project.store / "proposals.git"

    def fetch(self) -> str:
        """The commit at the head of the main line."""
        with self._fetching:
            if self.remote:
                wanted = f"+HEAD:{BASE}", f"+refs/heads/{BRANCHES}*:{OPEN}*"
                git(
                    self.repository,
                    "fetch",
                    "--quiet",
                    "--prune",
                    "--no-write-fetch-head",
                    "--",
                    self.remote,
                    *wanted,
                )
            return git(self.repository, "rev-parse", BASE if self.remote else "HEAD")

    def send(self, commit: str, branch: str) -> None:
        name = branch.removeprefix(BRANCHES)
        with self._fetching:
            if self.remote:
                git(self.repository, "push", "--quiet", "--", self.remote, f"{commit}:refs/heads/{branch}")
            git(self.repository, "update-ref", OPEN + name if self.remote else f"refs/heads/{branch}", commit)
            git(self.repository, "update-ref", SENT + name, commit)

    def read_states(self, base: str) -> None:
        with self._fetching:
            sent = self._refs(SENT)
            tips = self._refs(OPEN if self.remote else f"refs/heads/{BRANCHES}")
        for name, commit in sent.items():
            if self.states.get(BRANCHES + name) != "merged":
                # A plus is a commit whose change the main line lacks, even as a squashed or rebased copy.
                is_merged = "+" not in git(self.repository, "cherry", base, commit, f"{commit}^")
                self.states[BRANCHES + name] = (
                    "merged" if is_merged else "proposed" if name in tips else "closed"
                )

    def follow(self, base: str) -> None:
        """Bring the project's files to `base`. A file that was changed here is never overwritten."""
        if not self.remote:
            return
        if self.is_clone:
            git(self.repository, "merge", "--quiet", "--ff-only", base)
            return
        root = self.project.root
        listed = git(self.repository, "ls-tree", "-r", "-z", base, "--", *FOLLOWED).split("\0")
        wanted = {line.partition("\t")[2]: line.split()[2] for line in listed if line.startswith("100")}
        paths = (path for folder in FOLLOWED for path in (root / folder).rglob("*") if path.is_file())
        own = self._blobs([path.relative_to(root).as_posix() for path in paths])
        due = {file for file in wanted.keys() | own.keys() if wanted.get(file) != own.get(file)}
        if not due:
            return
        history = git(self.repository, "rev-list", "--objects", base, "--", *FOLLOWED)
        known = {line.partition(" ")[0] for line in history.splitlines()}
        edited = {file for file in due if file in own and own[file] not in known}
        if clashing := sorted(edited & wanted.keys()):
            raise LakemillError(f"{clashing[0]} was changed on this server.")
        with tempfile.TemporaryDirectory() as scratch:
            apart = {
                "GIT_DIR": str(self.repository),
                "GIT_WORK_TREE": str(root),
                "GIT_INDEX_FILE": f"{scratch}/index",
            }
            git(root, "read-tree", base, **apart)
            git(
                root,
                "checkout-index",
                "--force",
                "-z",
                "--stdin",
                feed="\0".join(due & wanted.keys()),
                **apart,
            )
        for file in due - edited - wanted.keys():
            with suppress(FileNotFoundError):
                (root / file).unlink()

    def _blobs(self, files: Sequence[str]) -> dict[str, str]:
        paths = "".join(f"{self.project.root / file}\n" for file in files)
        hashes = git(self.repository, "hash-object", "--stdin-paths", feed=paths)
        return dict(zip(files, hashes.split(), strict=True))

    def _refs(self, prefix: str) -> dict[str, str]:
        lines = git(self.repository, "for-each-ref", "--format=%(refname) %(objectname)", prefix).splitlines()
        return {name.removeprefix(prefix): commit for name, commit in map(str.split, lines)}
