"""Calls whose lengths keep changing."""

import pytest
from hypothesis import settings

from ukern.harness.draws import Draw
from ukern.harness.fuzzer.walks import WALKS, check_walk


@pytest.mark.parametrize("name", WALKS)
def test_each_call_of_a_walk_gives_what_a_new_plan_does(name):
    walks = settings().max_examples // 5
    if name == "text":
        pytest.importorskip("onnx")
        walks //= 5
    for seed in range(max(walks, 1)):
        check_walk(name, Draw.seeded(seed), print)


@pytest.mark.host
def test_memory_stays_flat_over_ten_thousand_lengths(python):
    pytest.importorskip("onnx")
    script = """
        import resource
        import numpy as np
        import ukern
        from ukern.harness.operators.networks.writing import Writer
        from ukern.networks.tensors import Port

        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()

        w, x = Writer(), np.ones((1, 10_001, 4), "f4")
        w("Softmax", w("MatMul", "x", x[0, :4]), output="y")
        model = ukern.load(w.model(*[[Port(name, (1, "n", 4), x.dtype)] for name in "xy"]))
        for count, n in enumerate(np.random.default_rng(0).permutation(10_000) + 1):
            if count == 2000:
                before = resident()
            keys = model(x[:, :n])
            ukern.matmul(x[:, :1], keys.mT), ukern.attention(x[:, :1], keys, keys)
        print(resident() - before)
    """
    assert int(python(script)) < 2 << 20
