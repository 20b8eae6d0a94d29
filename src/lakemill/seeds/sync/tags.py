"""Gives hand-written models their domain's tag, through a marked block of `dbt_project.yml`."""

import re

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.reading import domain_names
from lakemill.seeds.records import Seeds
from lakemill.seeds.sync.changes import Wanted, current

FILE = "dbt_project.yml"
START = "# lakemill sync: tags for hand-written models start here"
END = "# lakemill sync: and end here"
_BLOCK = re.compile(rf"^( *){START}\n(.*?)^ *{END}", re.DOTALL | re.MULTILINE)


def wanted_tags(project: Project, seeds: Seeds, content: bytes | None) -> Wanted:
    """`content` is the file's, if it is about to change."""
    text = (content or current(project.root, FILE) or b"").decode()
    tagged = {name for name, domain in seeds.domains.items() if domain.hand_written}
    if not (block := _BLOCK.search(text)):
        if not tagged:
            return {}
        raise UsageError(
            f"{FILE} lacks the place for the tags of hand-written models. "
            f"Put these two lines under the project's name in `models:`\n    {START}\n    {END}"
        )
    unread = set(domain_names(project)).difference(seeds.domains)
    tagged |= unread.intersection(re.findall(r"domain_(\w+)\}", block[2]))
    lines = "".join(f'{block[1]}"{name}": {{+tags: domain_{name}}}\n' for name in sorted(tagged))
    return {FILE: (text[: block.start(2)] + lines + text[block.end(2) :]).encode()}
