"""A model in other processes: under multiprocessing, and on a local Dask cluster."""

import multiprocessing
import operator
import runpy
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

import numpy as np
import pytest
from calls import save_model
from numpy.testing import assert_array_equal

import ukern
from ukern.harness.memory import random_array

pytestmark = pytest.mark.host


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    save_model(folder / "model.onnx", resolution=64)
    np.save(folder / "images.npy", random_array((20, 3, 64, 64), "f4"))
    return folder


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_model_maps_over_batches_under_multiprocessing(folder, method):
    model = ukern.load(folder / "model.onnx", threads=2)
    batches = np.split(np.load(folder / "images.npy"), 4)
    expected = [model(batch) for batch in batches]  # so the pool is running before the fork
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert_array_equal(
            list(pool.map(operator.call, repeat(model), batches, timeout=200)), expected
        )


def test_the_dask_example_gives_the_local_results(folder):
    distributed = pytest.importorskip("distributed")
    example = runpy.run_path(Path(__file__).parents[2] / "examples/on_dask.py")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=2, **local) as cluster:
        paths = (str(folder / name) for name in ("model.onnx", "images.npy", "out.npy"))
        example["main"](*paths, cluster.scheduler_address)
    model, images = ukern.load(folder / "model.onnx"), np.load(folder / "images.npy")
    expected = np.concatenate([model(batch) for batch in np.split(images, [8, 16])])
    assert_array_equal(np.load(folder / "out.npy"), expected)
