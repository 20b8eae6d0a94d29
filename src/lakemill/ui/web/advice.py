"""Messages are written for a terminal. This words them for someone who has only the app."""

import re

from lakemill.project import Project

REWORDINGS = [
    (r"run again with `?--accept-shrink[^`\n]*?`?(?=\.(?:\s|$)|$)", 'choose "Accept and run"'),
    (
        r"`(?:lakemill run )?--accept-shrink[^`]*`|--accept-shrink(?: --select \w+(?:\.\w+)?)?",
        '"Accept and run"',
    ),
    (r" --tables (?=')", " "),
    (r" --(tables|keys|options|connection)\b", r' the field "\1"'),
    (r"\b([Rr])un `lakemill run(?: --select [\w.*]+)?`", r"\1un it"),
    (r"\b[Rr]un `lakemill sync`", "Start a run"),
    (r"seeds/(\w+)/\1_(\w+)\.csv:(\d+)", r"the \2 of \1, line \3"),
    (r"seeds/(\w+)/\1_(\w+)\.csv", r"the \2 of \1"),
    (r"seeds/(connections|blueprints|assets)\.csv:(\d+)", r"the \1, line \2"),
    (r"seeds/(connections|blueprints|assets)\.csv", r"the \1"),
    (r"Rows that were set aside are in \w+_quarantine\.\w+", "The rows are in its Quarantine"),
    (
        r"(^|[.:] |\n)the (?=\w+ of \w+|connections|blueprints|assets)",
        lambda m: f"{m[1]}{'t' if ':' in m[1] else 'T'}he ",
    ),
]


def for_screen(project: Project, message: str) -> str:
    for root in (str(project.root), project.root.as_posix()):
        message = re.sub(re.escape(root) + r"[/\\]", "", message)
    for pattern, words in REWORDINGS:
        message = re.sub(pattern, words, message)  # type: ignore[call-overload]
    return message
