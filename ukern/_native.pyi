from collections.abc import Callable
from typing import Any

ffi: Any
lib: Any

# A `call` is the address of a uk_call, and a `key` is a frozen uk_key. A status is one of UK_*.

# Runs it on its inputs, and on `out` if it has one. Returns its value, or else a status.
def run_call(call: int, arrays: tuple[Any, ...], may_overlap: bool, /) -> Any: ...

# The status with which it would refuse these inputs and results.
def check_call(call: int, arrays: tuple[Any, ...], /) -> int: ...
def new_result(call: int, index: int, /) -> Any: ...

# A key for each ndarray, from its shape, strides and dtype.
def instantiate(general: int, arrays: tuple[Any, ...], /) -> Any: ...
def layouts(arrays: tuple[Any, ...], any_sizes: bool, /) -> tuple[Any, ...]: ...

# The key of these values, and the arrays among them; None if one has no key.
def describe(values: tuple[Any, ...], /) -> tuple[Any, tuple[Any, ...]] | None: ...

# Runs a uk_plan's program on these arrays, unchecked, and returns a status.
def take_turn(plan: int, call: int, arrays: tuple[Any, ...], /) -> int: ...

# Takes (plan, call, arrays, watched, key, value, otherwise). While `watched` has that key and the
# arrays suit the call, it runs the plan and returns `value`. Else it returns `otherwise()`.
def run_plan(bound: tuple[Any, ...], /) -> Any: ...

# A function that looks the hash of its arguments' key up in `known`, and runs what it finds there:
# (key, call, sources, ...). A source is a constant array, or an index among the arguments' arrays.
# Else it returns learn((hash, key, arrays) or None, args, kwargs).
def repeater(
    name: str,
    doc: str,
    home: str,
    known: dict[int, Any],
    learn: Callable[..., Any],
    operand_type: type | None,
    /,
) -> Callable[..., Any]: ...
