"""What edited seeds would do to silver and gold, found without writing to the warehouse."""

from lakemill.authoring.preview.compare import compare
from lakemill.authoring.preview.effect import Effect, Sample
from lakemill.authoring.preview.render import as_markdown, as_text

__all__ = ["Effect", "Sample", "as_markdown", "as_text", "compare"]
