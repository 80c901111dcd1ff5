"""Work that waits for its first use, and leaves no lock for a child of `fork` to inherit held."""

# Fork hooks run last registered first. Logging's takes a lock that imports need, so it must
# be registered before the one here, which waits for imports.
import logging  # noqa: F401
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, Self, TypeVar, overload

T = TypeVar("T")

# Ends the wait if an import needs something that the forking thread holds.
LONGEST_IMPORT_SECONDS = 60


class cached_property(Generic[T]):
    """As functools', which before Python 3.12 has one lock for all instances.

    Threads that race may each compute the value, but all get the first that was stored.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> T: ...
    def __get__(self, instance: object, owner: type | None = None) -> Self | T:
        if instance is None:
            return self
        value: T = vars(instance).setdefault(self._name, self._compute(instance))
        return value


_gate = threading.Condition()
_importers: list[int] = []  # their threads


@contextmanager
def importing() -> Iterator[None]:
    """Goes around every import inside a function, and makes `fork` wait for it.

    Python locks a module while it loads, and a child forked meanwhile would hang on that lock.
    """
    thread = threading.get_ident()
    with _gate:
        _importers.append(thread)
    try:
        yield
    finally:
        with _gate:
            _importers.remove(thread)
            _gate.notify_all()


def _close_gate() -> None:
    _gate.acquire()
    _gate.wait_for(lambda: set(_importers) <= {threading.get_ident()}, LONGEST_IMPORT_SECONDS)


def _open_gate_in_child() -> None:
    global _gate
    _gate = threading.Condition()
    _importers[:] = [thread for thread in _importers if thread == threading.get_ident()]


os.register_at_fork(
    before=_close_gate, after_in_parent=lambda: _gate.release(), after_in_child=_open_gate_in_child
)
