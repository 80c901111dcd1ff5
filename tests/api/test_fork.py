"""A child of `fork` inherits no lock held, whatever another thread was doing."""

import pytest

pytestmark = pytest.mark.host

FORKING = """
    import os, signal, sys, threading, time
    import numpy as np, ukern

    def status_of_child(work):
        if pid := os.fork():
            return os.waitpid(pid, 0)[1]
        signal.alarm(20)
        os._exit(0 if work() else 2)
"""


def test_while_another_thread_computes_a_cached_property(python):
    script = """
    from ukern.core.lazy import cached_property
    inside, done = threading.Event(), threading.Event()

    class Slow:
        @cached_property
        def value(self):
            if threading.current_thread().name == "slow":
                inside.set(), done.wait()
            return threading.current_thread().name

    slow = Slow()
    thread = threading.Thread(target=lambda: print(slow.value), name="slow")
    thread.start(), inside.wait()
    print(status_of_child(lambda: slow.value and Slow().value), slow.value)
    done.set(), thread.join()
    """
    assert python(FORKING + script).split() == ["0", "MainThread", "MainThread"]


def test_while_another_thread_imports_an_operator(python):
    script = """
    import logging
    inside = threading.Event()

    def dawdle(event, arguments):
        if event == "exec" and arguments[0].co_filename.endswith("ops/matmul.py"):
            inside.set(), time.sleep(0.3), logging.getLogger("as imports do")

    sys.addaudithook(dawdle)
    threading.Thread(target=lambda: ukern.matmul).start()
    inside.wait()
    print(status_of_child(lambda: ukern.matmul([[2.0]], [[3.0]]) == 6))
    """
    assert python(FORKING + script) == "0"


def test_while_another_thread_packs_plans_and_runs(python):
    script = """
    sys.setswitchinterval(1e-5)
    q, busy = ukern.Quant(1.0), True

    def work(width=9):
        weight = np.ones((8, 4, 3, 3), "i1")
        conv = ukern.Conv2d(weight, input_quant=q, weight_quant=q, out_quant=q)
        y = conv(np.ones((1, 4, 200, width), "u1"), threads=2)
        return (ukern.qadd(y, y, q, q, q) == 72).all()

    def keep_working():
        while busy:
            assert work(3 + time.monotonic_ns() % 200)

    thread = threading.Thread(target=keep_working)
    thread.start()
    print({status_of_child(work) for _ in range(30)})
    busy = False
    """
    assert python(FORKING + script) == "{0}"


def test_fork_waits_for_every_import_that_a_call_makes(python, model_file):
    script = """
    from ukern.core import lazy

    class Watch:
        def find_spec(self, name, path, target=None):
            if not lazy._importers:
                print(name)

    sys.meta_path.insert(0, Watch())
    x, q = np.ones((1, 16, 9, 9), "u1"), ukern.Quant(1.0)
    ukern.load("model.onnx")(x.astype("f4")), ukern.qadd(x, x, q, q, q), ukern.qmatmul(x, x, q, q, q)
    ukern.plan(ukern.transpose, x).profile()
    """
    assert python(FORKING + script) == ""
