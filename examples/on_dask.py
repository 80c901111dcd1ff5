"""Maps a model over batches on a Dask cluster: on_dask.py MODEL.onnx INPUTS.npy OUT.npy [SCHEDULER]

Without a scheduler's address it starts a cluster on this machine.
"""

import sys

import numpy as np
from distributed import Client

import ukern

BATCH = 8


def main(model_path: str, inputs_path: str, out_path: str, scheduler: str | None = None) -> None:
    # Dask gives each core a task, so a task takes one thread.
    model = ukern.load(model_path, threads=1)
    inputs = np.load(inputs_path, mmap_mode="r")
    batches = [np.asarray(inputs[start : start + BATCH]) for start in range(0, len(inputs), BATCH)]
    with Client(scheduler) as client:
        # Each worker gets the weights once, and packs them for its own CPU.
        shared = client.scatter(model, broadcast=True, hash=False)
        scattered = client.scatter(batches, hash=False)
        results = client.map(lambda batch, model: model(batch), scattered, model=shared)
        np.save(out_path, np.concatenate(client.gather(results)))


if __name__ == "__main__":
    main(*sys.argv[1:])
