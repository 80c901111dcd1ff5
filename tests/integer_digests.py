"""Prints a digest of each integer result of some seeded calls, to compare across CPUs.

integer_digests.py [ISA] first makes sure that ISA is the highest in use.
"""

import sys
from hashlib import sha256

from ukern.core import cpu
from ukern.harness import families
from ukern.harness.draws import Draw

SEEDS = 30

highest = [isa.name for isa in cpu.isas().values() if isa.usable][-1]
if sys.argv[1:] not in ([], [highest]):
    sys.exit(f"the highest ISA in use is {highest}, not {sys.argv[1]}")

for family, draw_call in families.defining("draw_call").items():
    for seed in range(SEEDS):
        trial = draw_call(Draw.seeded(seed))
        expected, tolerance = trial.reference()
        # An integer that was rounded from a float may differ, and its reference says by how much.
        if expected.dtype.kind in "iu" and tolerance is None:
            print(family, seed, sha256(trial.call().tobytes()).hexdigest())
