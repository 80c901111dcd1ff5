"""The reference page. `make vocabulary` runs this, to rewrite it."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

from .isa import CAPABILITIES, ISAS
from .render import environment
from .variant import TEMPLATES
from .vocabulary import topics
from .vocabulary.step import Step

PAGE = TEMPLATES.parent / "docs/vocabulary.md"


def _entries(steps: Iterable[Step]) -> list[list[Step]]:
    """Neighbours that are defined through one `via` share an entry."""
    runs = groupby(steps, lambda s: replace(s, signature="", meaning="") if s.via else s)
    return [list(run) for _, run in runs]


def page() -> str:
    entries = {title: _entries(steps) for title, steps in topics().items()}
    template = environment().get_template("build/vocabulary.md.j2")
    return template.render(topics=entries, capabilities=CAPABILITIES, isas=ISAS)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
