"""Messages are written for a terminal. This words them for someone who has only the app or the report."""

import re

from lakemill.project import Project

_SHRINK = r"`?(?:lakemill run )?--accept-(?:shrink|change)(?: --select \w+(?:\.\w+)?)?`?"
_SHARED = "(connections|blueprints|assets|access)"
REWORDINGS = [
    (rf"run (?:it )?(?:again |once )?(?:with )?{_SHRINK}", 'choose "Accept and run" in the app'),
    (_SHRINK, '"Accept and run"'),
    (r" --tables (?=')", " "),
    (r" --(tables|keys|options|connection)\b", r' the field "\1"'),
    (r"\b([Rr])un `lakemill run(?: --select [\w.*]+)?`", r"\1un it"),
    (r"\b([Rr])un `lakemill sync`", r"\1un it"),
    (r"seeds/(\w+)/\1_(\w+)\.csv:(\d+)", r"\1 \2, line \3"),
    (r"seeds/(\w+)/\1_(\w+)\.csv", r"\1 \2"),
    (rf"seeds/{_SHARED}\.csv:(\d+)", r"\1, line \2"),
    (rf"seeds/{_SHARED}\.csv", r"the \1"),
    (r"Rows that were set aside are in \w+_quarantine\.\w+", "The rows are in its Quarantine"),
    # An engine points into SQL that the reader has never seen.
    (r"\nLINE \d+: (.*)\n\s*\^+", r"\nIn: \1"),
]


def for_screen(project: Project, message: str) -> str:
    for root in (str(project.root), project.root.as_posix()):
        message = re.sub(re.escape(root) + r"[/\\]", "", message)
    for pattern, words in REWORDINGS:
        message = re.sub(pattern, words, message)
    return message
