"""`--select DOMAIN[.TABLE]`."""

from collections.abc import Iterable

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.names import matches, suggest
from lakemill.seeds.reading import read_seeds
from lakemill.seeds.records import Selection


def select_tables(project: Project, selectors: Iterable[str] | None = None) -> Selection:
    """What the selectors name; everything when there are none. A table's name may be a pattern."""
    words = [word for selector in selectors or () for word in selector.lower().replace(",", " ").split()]
    if selectors and not words:
        raise UsageError("--select is empty. Name a domain, or leave the option out to take all.")
    chosen = [word.partition(".") for word in words]
    seeds = read_seeds(project, {domain for domain, _, _ in chosen} if chosen else None)
    whole = {domain for domain, dot, _ in chosen if not dot} if chosen else set(seeds.domains)
    named: set[tuple[str, str]] = set()
    for name, _, pattern in (choice for choice in chosen if choice[1]):
        domain = seeds.domains[name]
        known = [*domain.tables, *domain.marts, *domain.hand_written]
        if not (found := [table for table in known if matches(pattern, table)]):
            raise UsageError(f'The domain {name} has no table named "{pattern}". {suggest(pattern, known)}')
        named.update((name, table) for table in found)
    domains = [domain for name, domain in seeds.domains.items() if name in whole | {d for d, _ in named}]

    def taken(domain: str, table: str) -> bool:
        return domain in whole or (domain, table) in named

    return Selection(
        seeds=seeds,
        domains=tuple(domain.name for domain in domains),
        tables=tuple(t for domain in domains for t in domain.tables.values() if taken(t.domain, t.name)),
        marts=tuple(m for domain in domains for m in domain.marts.values() if taken(m.domain, m.name)),
        whole_domains=tuple(sorted(whole)),
        hand_written=tuple(
            f"{d.name}__{name}" for d in domains for name in d.hand_written if taken(d.name, name)
        ),
    )
