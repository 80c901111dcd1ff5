"""Compares exact results, bit for bit, between CPUs.

same_bits.py record FILE    pickles seeded calls, weights included, with this CPU's results
same_bits.py ISA FILE       repeats them on a CPU whose highest ISA must be that one
"""

import pickle
import sys
from functools import partial
from pathlib import Path

import numpy as np

from ukern.core import cpu

CALLS_PER_FAMILY, MOST_SEEDS = 25, 400


def exact_trials():
    from ukern.harness import families
    from ukern.harness.draws import Draw

    for family, draw_call in families.defining("draw_call").items():
        trials = (draw_call(Draw.seeded(seed)) for seed in range(MOST_SEEDS))
        exact = (t for t in trials if not np.any(t.reference()[1]))
        for i, trial in zip(range(CALLS_PER_FAMILY), exact, strict=False):
            yield f"{family} {i}", trial
    for name in ("mobilenet_v2", "mobilenet_v3_small"):
        yield name, families.family("network").timed(name, True, 0.35, 64)


def record(path):
    records = {}
    for name, trial in exact_trials():
        call = pickle.dumps(partial(trial.operator, *trial.args, **trial.kwargs))
        records[name] = call, pickle.loads(call)()
    path.write_bytes(pickle.dumps(records))


def repeat(path, isa):
    if (highest := [found.name for found in cpu.isas().values() if found.usable][-1]) != isa:
        sys.exit(f"the highest ISA in use is {highest}, not {isa}")
    records = pickle.loads(path.read_bytes())
    for name, (call, expected) in records.items():
        np.testing.assert_array_equal(pickle.loads(call)(), expected, name, strict=True)
    print(f"{isa}: {len(records)} results are the host's")


np.seterr(invalid="ignore")  # some references meet infinities
action, file = sys.argv[1], Path(sys.argv[2])
record(file) if action == "record" else repeat(file, action)
