import numpy as np
import pytest

import ukern
from ukern.harness.operators import network
from ukern.harness.operators.networks.architectures import ARCHITECTURES, built_in

# Of torchvision's and timm's models, less one of each batch normalisation's two vectors.
PARAMETERS = {
    "mobilenet_v2": 3_487_816,
    "mobilenet_v3_small": 2_536_800,
    "efficientnet_b0": 5_267_540,
}


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_built_in_network_matches_the_reference(name, int8):
    trial = network.timed(name, int8, width=0.25, resolution=45, batch=3)
    trial.check(trial.plan(threads=2))
    first, second, _ = trial.call()
    assert np.abs(first - second).max() > 10 * trial.reference()[1], "the input must matter"


@pytest.mark.parametrize("name", PARAMETERS)
def test_the_tables_give_the_published_sizes(name):
    constants = built_in(name).constants.values()
    assert sum(array.size for array in constants if array.ndim) == PARAMETERS[name]


@pytest.mark.parametrize(("name", "int8"), [("mobilenet_v3_small", True), ("resnet18", False)])
def test_the_peers_get_the_same_network(name, int8):
    trial = network.timed(name, int8, width=0.25, resolution=45, batch=3)
    assert np.array_equal(ukern.load(trial.onnx())(*trial.args), trial.call())


def test_the_built_in_networks_need_no_onnx(python):
    script = """
        import sys
        sys.modules["onnx"] = None
        import ukern
        from ukern.harness.operators import network
        trial = network.timed("mobilenet_v1", True, 0.25, 32)
        trial.check(trial.call)
        try:
            ukern.load(b"")
        except ImportError as error:
            print(error)
    """
    assert "`onnx` extra" in python(script)


def test_efficientnet_keeps_its_values_in_range_at_its_full_size():
    trial = network.timed("efficientnet_b0")
    assert np.abs(trial.call()).max() < 20
    trial.check(trial.call)
