"""Plans a network's layers that are alike once: those that differ only in where their views lie."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from .builder import Builder
from .program import Job
from .sizes import Size
from .views import View

P = ParamSpec("P")
Planner = Callable[Concatenate[Builder, P], None]
Ref = tuple[int, int]
Mover = Callable[[list[Ref]], Any]

STAND_IN = 1 << 61  # the first slot that stands for an argument's place


def _place(view: View, places: list[Ref]) -> int:
    """Views that start at one place share a number."""
    for index, (slot, offset) in enumerate(places):
        if slot == view.slot and type(offset) is type(view.offset) is int and offset == view.offset:
            return index
    places.append(view.ref)
    return len(places) - 1


def _key(value: Any, places: list[Ref]) -> Hashable:
    """What cannot be hashed is known by its identity, and so is a Size, which a hash would pin."""
    kind = type(value)
    if kind is View:
        numbers = value.shape + value.strides
        if Size in map(type, numbers):
            numbers = tuple([(id(n),) if type(n) is Size else n for n in numbers])
        return _place(value, places), numbers, value.dtype
    if isinstance(value, tuple):
        return kind, *[None if item is None else _key(item, places) for item in value]
    if kind is Size or not isinstance(value, Hashable):
        return (id(value),)
    return value.hex() if type(value) is float else value


def _stood_in(value: Any, places: list[Ref]) -> Any:
    if type(value) is View:
        return value._replace(slot=STAND_IN + _place(value, places), offset=0)
    if not isinstance(value, tuple):
        return value
    return tuple.__new__(type(value), [_stood_in(item, places) for item in value])


def _mover(value: Any) -> Mover | None:
    """What copies a job's fields with the true places in their refs; None if they have none."""
    if type(value) is tuple and len(value) == 2 and type(value[0]) is int and value[0] >= STAND_IN:
        index, shift = value[0] - STAND_IN, value[1]
        return lambda places: (places[index][0], places[index][1] + shift)
    items = (
        value.items() if type(value) is dict else enumerate(value) if type(value) is list else ()
    )
    movers = [(key, mover) for key, item in items if (mover := _mover(item))]

    def moved(places: list[Ref]) -> Any:
        copy = value.copy()
        for key, mover in movers:
            copy[key] = mover(places)
        return copy

    return moved if movers else None


def _template(
    b: Builder, planner: Callable[..., None], arguments: Any
) -> Callable[..., None] | None:
    """None if its steps take temporaries, whose places differ too."""
    (args, options), inner = _stood_in(arguments, []), b.inner(b.threads)
    planner(inner, *args, **dict(options))
    steps = [(step, _mover(step.job.fields)) for step in inner.steps]

    def add(b: Builder, places: list[Ref]) -> None:
        b.need_scratch(inner.scratch_bytes)
        b.nanoseconds += inner.nanoseconds
        for step, mover in steps:
            b.add(step._replace(job=Job(step.driver, mover(places))) if mover else step)

    return None if inner.arena.size else add


def planned_once(planner: Planner[P]) -> Planner[P]:
    """For a planner whose steps follow from its arguments alone, which hold views only in tuples."""

    @wraps(planner)
    def plan(b: Builder, /, *args: P.args, **options: P.kwargs) -> None:
        templates, places, add = b.constants.templates, list[Ref](), None
        if templates is not None:
            arguments = args, tuple(options.items())
            key = planner, b.threads, _key(arguments, places)
            if (found := templates.setdefault(key, [arguments]))[0] is not arguments:
                if len(found) == 1:  # it has come twice, so it may come often
                    found.append(_template(b, planner, arguments))
                add = found[1]
        if add:
            add(b, places)
        else:
            planner(b, *args, **options)

    return plan
