from typing import Any

ffi: Any
lib: Any

# A key from the shapes, strides and dtypes of ndarrays.
def layouts(arrays: tuple[Any, ...], /) -> tuple[Any, ...]: ...

# Runs a Program's handle on its inputs and outputs, and returns a UK_* status.
# With `check`, it runs only if uk_check_arrays passes.
def run_program(handle: tuple[int, int, bool], arrays: tuple[Any, ...], check: bool, /) -> int: ...

# Takes (the address of a uk_plan, whether it is brief, the result, ...) and returns the result.
def run_plan(bound: tuple[Any, ...], /) -> Any: ...
