"""Lets C serve a repeated plain call whole: from the arguments as they came to the new result."""

from collections.abc import Callable, Sequence
from inspect import Parameter, Signature, getdoc, signature
from typing import Any, TypeVar, cast

from . import _native
from ._native import lib
from .calls import PROGRAMS, Deferred, ProgramCache, Request
from .core.arrays import Array

Operator = TypeVar("Operator", bound=Callable[..., Any])


def sources(request: Request, given: Sequence[Array]) -> tuple[int | Array, ...] | None:
    """Each array of a request as its index among the arguments' arrays, or as itself if it was
    made from numbers. None if an argument's values were read, as those of a copied one are."""
    unused: list[int | None] = list(map(id, given))
    found: list[int | Array] = []
    for array in request.arrays:
        if id(array) in unused:
            found.append(index := unused.index(id(array)))
            unused[index] = None
        else:
            found.append(array)
    return None if any(unused) else tuple(found)


def remembering(
    operator: Callable[..., Any],
    programs: ProgramCache,
    name: str = "call",
    doc: str = "",
    operand_type: type | None = None,
) -> Callable[..., Any]:
    """`operator` takes `threads` by keyword, and returns what `call` does with these programs.

    Only its compile function may look at the arrays' sizes, since C serves new ones of a class too.
    """
    repeats = programs.repeats

    def learn(sighting: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not sighting:
            return operator(*args, **kwargs)
        given, (hash, key), (series_hash, series_key) = sighting
        request = operator(*args, **kwargs | {"threads": Deferred(kwargs.get("threads"))})
        linked = programs.planned(request)
        order = None if linked.program.is_stopgap else sources(request, given)
        if order is not None:
            if len(repeats) >= lib.UK_MAX_REPEATS:
                repeats.clear()
            repeats[hash] = key, linked.handle, order, linked
            if linked.call is None and (series := programs.series.get(request.series_key())):
                classes = [g for g in series.classes if not g.program.is_stopgap]
                repeats[series_hash] = (
                    series_key,
                    tuple([g.handle for g in classes]),
                    order,
                    classes,
                )
        return programs.run(request, linked)

    home = getattr(operator, "__module__", __name__)
    return _native.repeater(name, doc, home, repeats, learn, operand_type)


def repeatable(operator: Operator, operand_type: type | None = None) -> Operator:
    """For a public function whose result depends on nothing but its arguments.

    Of an argument of `operand_type` it may use only the `_ukern_operand`, whose array is an input.
    """
    parameters = signature(operator).parameters.values()
    plain = Signature([p.replace(annotation=Parameter.empty) for p in parameters])
    doc = f"{operator.__name__}{plain}\n--\n\n{getdoc(operator) or ''}"  # as C functions spell it
    return cast(Operator, remembering(operator, PROGRAMS, operator.__name__, doc, operand_type))
