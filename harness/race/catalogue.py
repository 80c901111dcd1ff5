"""What this build offers to a race. Later commits import it from here, so `calls` and `in_c` stay."""

from collections.abc import Callable, Iterator

from ukern.core import kernels

from ..bench.measuring import standard_cases
from ..bench.timing import in_c
from ..families import family
from ..trial import Trial

__all__ = ["calls", "in_c"]


def calls() -> Iterator[tuple[str, str, Callable[[], Trial], str | None]]:
    """Each case's name, its list, what makes its arguments, and the variant that it forces."""
    for k in kernels.variants().values():
        for case in family(k.family).cases(k) if k.supported else ():
            yield case.name, f"{k.family}/{k.type} variants", case.build, k.name
    for case in standard_cases():
        yield case.name, case.group, case.build, None
