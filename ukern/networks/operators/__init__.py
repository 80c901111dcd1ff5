"""One file for each operator, or group of like ones. `base.operators` finds them all."""
