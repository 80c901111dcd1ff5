"""Lets threadpoolctl, where it is installed, see and limit the pool."""

from functools import cache

from .._native import lib
from .lazy import importing
from .threads import default_threads


@cache
def _version() -> str | None:
    with importing():  # reading the metadata imports too
        from importlib.metadata import distributions

        return next((found.version for found in distributions(name="ukern")), None)


def register() -> None:
    """Due at import: threadpoolctl remembers the libraries for which it found no controller."""
    try:
        import threadpoolctl

        base = threadpoolctl.LibController
        add = threadpoolctl.register
    except (ImportError, AttributeError):  # releases before 3.2 take no controllers
        return

    class Controller(base):  # type: ignore[misc, valid-type]
        user_api = internal_api = "ukern"
        filename_prefixes = ("_native",)
        check_symbols = ("uk_set_thread_limit",)

        def get_num_threads(self) -> int:
            most = default_threads()
            return min(most, int(lib.uk_get_thread_limit()) or most)

        def set_num_threads(self, num_threads: int) -> None:
            lib.uk_set_thread_limit(max(1, num_threads) if num_threads < default_threads() else 0)

        def get_version(self) -> str | None:
            return _version()

    add(Controller)
