"""The back end that runs programs in this process: it turns their jobs into cffi structs.

The C declarations say what each field is, so nothing here knows any one driver.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from .._native import ffi, lib
from . import kernels
from .arrays import address
from .program import Fields, Job, Program

BRIEF_NANOSECONDS = 2_500  # by the planners' estimates: a shorter program keeps the GIL
OWNER_BYTES = 200  # of a cffi object, beside its struct


class Linked(NamedTuple):
    program: Program
    call: Any  # uk_call *; None if it is one call's copy of a General
    handle: int  # its address
    keep: list[Any]  # owners of the memory that it points to, but for the program's constants

    @property
    def nbytes(self) -> int:
        """Of what lives for its sake alone, once its steps are dropped."""
        kept = [len(ffi.buffer(item)) + OWNER_BYTES for item in self.keep]
        return self.program.constant_bytes + sum(kept)


class _Linker:
    def __init__(self, program: Program) -> None:
        self.addresses = list(map(address, program.constants))
        self.keep: list[Any] = []


Convert = Callable[[_Linker, Any], Any]
ABSOLUTE: int = lib.UK_SLOT_ABSOLUTE


def _ref(linker: _Linker, ref: tuple[int, int]) -> tuple[int, int]:
    return ref if ref[0] >= 0 else (ABSOLUTE, linker.addresses[~ref[0]] + ref[1])


def job_type(driver: str) -> Any:
    """Of a pointer to one."""
    return ffi.typeof(f"uk_{driver}_job *")


@cache
def role(ctype: Any) -> str:
    """What a field of this type holds: "ref", "driver", "job", "kernel", or else its kind in cffi."""
    for name, type in ("ref", "uk_ref"), ("driver", "uk_driver_fn *"), ("job", "void *"):
        if ctype is ffi.typeof(type):
            return name
    return "kernel" if ctype.kind == "function" else str(ctype.kind)


@cache
def _driver(name: str) -> tuple[Any, Convert]:
    convert = _converter(job_type(name))
    assert convert
    return ffi.addressof(lib, f"uk_drive_{name}"), convert


def _job(linker: _Linker, job: Job) -> Any:
    return _driver(job.driver)[1](linker, job.fields)


def _struct(ctype: Any) -> Convert | None:
    special = {name: c for name, field in ctype.fields if (c := _converter(field.type))}
    refs = tuple([name for name in special if special[name] is _ref])
    others = tuple([item for item in special.items() if item[1] is not _ref])

    def convert(linker: _Linker, fields: Fields) -> Fields:
        converted = fields
        for name in refs:  # most are no constant's, and a call for each would double the time
            if name in fields and fields[name][0] < 0:
                converted = {**converted, name: _ref(linker, fields[name])}
        if others:
            converted = converted.copy()
            for name, each in others:
                if name in fields:
                    converted[name] = each(linker, fields[name])
        return converted

    return convert if special else None


def _pointer(ctype: Any) -> Convert:
    each, array = _converter(ctype.item), ffi.typeof(ffi.getctype(ctype.item, "[]"))

    def convert(linker: _Linker, value: Any) -> Any:
        if type(value) is dict:
            linker.keep.append(data := ffi.new(ctype, each(linker, value) if each else value))
            return data
        if type(value) is bytes:
            linker.keep.append(table := ffi.from_buffer(array, value))
            return table
        if not value:
            return ffi.NULL
        data = ffi.new(array, [each(linker, item) for item in value] if each else value)
        linker.keep.append(data)
        return data

    return convert


@cache
def _converter(ctype: Any) -> Convert | None:
    """From plain data to what cffi takes for this type; None if it takes that as it is."""
    match role(ctype):
        case "ref":
            return _ref
        case "driver":
            return lambda _, name: _driver(name)[0]
        case "job":
            return _job
        case "kernel":
            return lambda _, name: kernels.function(name)
        case "array" if each := _converter(ctype.item):
            return lambda linker, items: [each(linker, item) for item in items]
        case "struct":
            return _struct(ctype)
        case "pointer" if ctype is not ffi.typeof("char *"):  # only a driver fills that in
            return _pointer(ctype)
    return None


def link(program: Program) -> Linked:
    """The program must have been planned for kernels that this CPU runs."""
    interface, linker = program.interface, _Linker(program)
    fields = {
        "program": program.fields(), "input_count": len(interface.inputs),
        "result_count": len(interface.outputs), "scalar": interface.scalar,
        "wrap": id(interface.wrap) if interface.wrap else 0,
        "brief": program.nanoseconds < BRIEF_NANOSECONDS,
    }  # fmt: skip
    if interface.given_out:
        [out], extents = interface.outputs, []
        for view in (*interface.inputs, out):
            (low, high), in_place = view.extent(), interface.elementwise and view[2:] == out[2:]
            extents.append({"low": low, "high": high, "in_place": in_place})
        fields["extents"] = extents
    else:
        fields["results"] = [
            {"dtype": id(v.dtype), "rank": len(v.shape), "shape": v.shape, "bytes": v.nbytes}
            for v in interface.outputs
        ]
    if interface.bound:
        fields |= {"bounded": interface.bound.input, "bound": interface.bound.limit}
    call = _link_call(linker, fields)
    return Linked(program, call, int(ffi.cast("uintptr_t", call)), linker.keep)


_link_call = _pointer(ffi.typeof("uk_call *"))
