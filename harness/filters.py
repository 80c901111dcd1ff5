"""What `--filter` selects."""

import re
from collections.abc import Iterable

from ukern.core import kernels
from ukern.core.kernels import Kernel


def matching(pattern: str | None, names: Iterable[str]) -> list[str]:
    try:
        expression = re.compile(pattern or "")
    except re.error as error:
        raise ValueError(f"--filter {pattern!r} is not a regular expression: {error}") from None
    return [name for name in names if expression.search(name)]


def selected_variants(pattern: str | None) -> list[Kernel]:
    variants = kernels.variants()
    names = matching(pattern, variants)
    if not names:
        raise ValueError(f"--filter {pattern!r} matches no variant")
    return [variants[name] for name in names]
