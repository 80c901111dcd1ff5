"""Every tunable decision passes through a Chooser.

A decision has a key, which names a family and a class of shapes, a knob, a default and its
options. A setting is used only if it is among the options, so no setting can make a plan wrong.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from .kernels import Kernel
from .sizes import Size
from .target import Target, host
from .tuning import Settings, Value, in_force

V = TypeVar("V", int, str)

_UNSET: Mapping[str, Value] = {}


class Decision(NamedTuple):
    key: str
    knob: str
    value: Value
    default: Value
    options: Sequence[Value] | Sequence[Kernel]

    @property
    def values(self) -> list[Value]:
        """The options, as a tuning file spells them."""
        return [o.name if isinstance(o, Kernel) else o for o in self.options]


class Chooser:
    """Answers a planner's questions and records them, for the tuner to ask again.

    Without a `target` it chooses for this machine, and then without `settings` by the tuning file.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        forced: Kernel | None = None,
        target: Target | None = None,
    ) -> None:
        self.settings: Settings = in_force() if settings is None and not target else settings or {}
        self.forced, self.target = forced, target or host()
        self.decisions: list[Decision] = []

    def pick(self, key: str, knob: str, default: V, options: Sequence[V]) -> V:
        wanted = self.settings.get(key, _UNSET).get(knob)
        value = default if wanted is None else next((o for o in options if o == wanted), default)
        self.decisions.append(Decision(key, knob, value, default, options))
        return value

    def kernel(
        self, key: str, default: Kernel, options: Sequence[Kernel], knob: str = "kernel"
    ) -> Kernel:
        if self.forced and any(k.name == self.forced.name for k in options):
            return self.forced
        wanted = self.settings.get(key, _UNSET).get(knob)
        kernel = next((k for k in options if k.name == wanted), default) if wanted else default
        self.decisions.append(Decision(key, knob, kernel.name, default.name, options))
        return kernel

    def for_tiles(self, options: Sequence[Kernel]) -> Sequence[Kernel]:
        """Those that round as the defaults do: tiles follow the threads, and the bits must not."""
        if self.forced or options[0].type != "f32":
            return options
        fuses = any("fma" in k.capabilities for k in self.target.best("gemm", "f32")[:1])
        return [k for k in options if ("fma" in k.capabilities) == fuses]

    def forces(self, family: str) -> Kernel | None:
        """The forced kernel, if it is of this family: the planner then takes its data flow."""
        return self.forced if self.forced and self.forced.family == family else None


def size_class(count: Any) -> str:
    """Names the power of four at or above a count, for keys."""
    if type(count) is not Size:
        return _size_class(count)
    if not count.trace.is_tuned:
        return _size_class(count.range.typical)
    most = 1  # a tuned kernel may round otherwise, so the key must be the true one
    while count > most:
        most *= 4
    return _size_class(most)


@lru_cache(4096)
def _size_class(count: int) -> str:
    bits = (max(count - 1, 0).bit_length() + 1) // 2 * 2
    return f"{1 << bits % 10}{('', 'K', 'M', 'G', 'T', 'P', 'E')[min(bits // 10, 6)]}"
