"""Memory that runs out, and memory that must not pile up."""

import numpy as np
import pytest

import ukern

pytestmark = pytest.mark.host

MEASURING = """
    import resource, sys, threading
    import numpy as np, ukern

    def megabytes(field):
        return int(open("/proc/self/statm").read().split()[field]) * resource.getpagesize() / 2**20

    def growth(run, warm_up, count):
        for i in range(warm_up):
            run(i)
        before = megabytes(1)
        for i in range(warm_up, warm_up + count):
            run(i)
        return megabytes(1) - before
"""


def test_a_failed_allocation_is_a_memory_error_and_nothing_is_lost(python):
    script = """
    x = np.arange(1 << 22, dtype="i8").reshape(2048, 2048)
    in_place = ukern.plan(ukern.transpose, x, out=x, threads=1)
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (int(megabytes(0) + 8) << 20, hard))
    for run in (lambda: ukern.transpose(x), lambda: ukern.transpose(x, out=x), in_place):
        try:
            run()
        except MemoryError:
            print("MemoryError", x[0, 1])
    resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
    print(in_place()[0, 1])
    """
    assert python(MEASURING + script).splitlines() == ["MemoryError 1"] * 3 + ["2048"]


def test_a_million_calls_leak_nothing(python):
    script = """
    x, y, q = np.ones((8, 8), "u1"), np.ones((8, 8), "u1"), ukern.Quant(1.0)
    plan = ukern.plan(ukern.transpose, y, out=y)

    def ten_calls(i):
        ukern.transpose(x), ukern.transpose(x, out=y), ukern.qadd(x, x, q, q, q)
        plan(), plan(), plan(), plan(), plan(), plan(), plan()

    ten_calls(0)
    counts = [sys.getrefcount(held) for held in (x, y, q)]
    print(growth(ten_calls, 1000, 100_000))
    assert counts == [sys.getrefcount(held) for held in (x, y, q)]
    """
    assert float(python(MEASURING + script)) < 0.5  # the smallest block, lost per call, makes 1.6


def test_new_shapes_plans_and_threads_leave_nothing_behind(python):
    script = """
    def new_shape(i):
        x = np.ones((3, i + 1), "u1")
        ukern.transpose(x), ukern.plan(ukern.qadd, x, x, *[ukern.Quant(i + 1)] * 3)()

    square = np.ones((1024, 1024), "u1")

    def new_thread(i):  # in place, it takes a workspace of a megabyte
        thread = threading.Thread(target=lambda: ukern.transpose(square, out=square))
        thread.start()
        thread.join()

    print(growth(new_shape, 600, 2000), growth(new_thread, 10, 50))
    """
    shapes, threads = map(float, python(MEASURING + script).split())
    assert shapes < 2 and threads < 10


def test_a_huge_workspace_is_given_back(python):
    script = """
    x = np.ones((3000, 3000), "f8")
    print(growth(lambda i: ukern.transpose(x, out=x), 0, 1))
    """
    assert float(python(MEASURING + script)) < 10


@pytest.mark.host
def test_a_large_result_is_overwritten_only_once_nothing_refers_to_it():
    images = [np.full((4096, 8200), value, np.uint8) for value in range(4)]
    corner = ukern.transpose(images[1])[:2, :2]
    results = [ukern.transpose(image) for image in images[2:]]
    for _ in range(3):
        ukern.transpose(images[0])
    assert (corner == 1).all() and [(y.min(), y.max()) for y in results] == [(2, 2), (3, 3)]
