"""Downloading a library's files, where one that cannot be had must not hold up the others."""

from collections.abc import Iterator
from typing import IO

from lakemill_sources.contract import SourceError
from lakemill_sources.sharepoint.graph import Forbidden, Graph, Item, Unreachable

_NAMED = 10
_OUTAGE = 3
"""So many files in a row that get no answer mean that Graph is down, and the rest are not tried."""


class Downloads:
    def __init__(self, graph: Graph, drive: str) -> None:
        self._graph, self._drive = graph, drive
        self.unread: dict[str, str] = {}
        """Why, for each path that was not downloaded."""
        self._downloaded = self._unanswered = 0

    def fetch(self, path: str, item: Item, file: IO[bytes]) -> bool:
        if self._unanswered >= _OUTAGE:
            self.unread[path] = "Graph had stopped answering."
            return False
        try:
            self._graph.download(f"/drives/{self._drive}/items/{item['id']}/content", file)
        except SourceError as error:
            self._unanswered = self._unanswered + 1 if isinstance(error, Unreachable) else 0
            self.unread[path] = error.answer if isinstance(error, Forbidden) else str(error)
            return False
        self._downloaded, self._unanswered = self._downloaded + 1, 0
        return True

    def notes(self, *, is_first: bool) -> Iterator[str]:
        """A read that got no file fails, unless all that it lacks is changes that SharePoint refuses."""
        said = [f"{path} could not be downloaded: {why}" for path, why in self.unread.items()]
        if said and not self._downloaded and (is_first or self._unanswered):
            raise SourceError(said[0])
        for text in said[:_NAMED]:
            yield f"{text} Its earlier rows stay, and each run asks for it again."
        if len(said) > _NAMED:
            yield f"{len(said) - _NAMED:,} more files could not be downloaded."
