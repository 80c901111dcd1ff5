from importlib.resources import files

import pytest


def test_the_library_needs_only_numpy_and_cffi(python):
    script = """
    import sys

    class OnlyNumpyAndCffi:
        def find_spec(self, name, path, target=None):
            known = {"ukern", "numpy", "cffi", "_cffi_backend", *sys.stdlib_module_names}
            if name.startswith("ukern.harness") or name.split(".")[0] not in known:
                raise ModuleNotFoundError(name, name=name)

    import numpy
    sys.meta_path.insert(0, OnlyNumpyAndCffi())
    import ukern
    print(ukern.transpose([[1, 2]]).tolist())
    """
    assert python(script) == "[[1], [2]]"


@pytest.mark.host
def test_importing_changes_no_process_state(python):
    script = """
    import os, signal, sys, warnings
    import numpy as np

    def state():
        return (
            dict(os.environ), os.listdir("/proc/self/task"), os.listdir("/proc/self/fd"),
            os.sched_getaffinity(0), os.getcwd(), os.listdir(), sys.path[:], sys.meta_path[:],
            [signal.getsignal(number) for number in signal.valid_signals()],
            signal.pthread_sigmask(signal.SIG_BLOCK, ()), warnings.filters[:], np.geterr(),
            (np.float32(1e-39) * np.float32(0.5)).tobytes(),
        )

    before = state()
    import ukern
    print([(old, new) for old, new in zip(before, state()) if old != new])
    """
    assert python(script) == "[]"


def test_the_package_says_that_it_is_typed():
    assert files("ukern").joinpath("py.typed").is_file()


@pytest.mark.host
def test_a_command_imports_no_other_commands_networks(python):
    script = """
    import sys
    from ukern.harness import cli

    cli.run(["list"])
    print("ukern.harness.operators.network" in sys.modules)
    """
    assert python(script).endswith("False")
