"""Other libraries' tensors go in, and are written to, without a copy."""

import numpy as np
import pytest
from calls import every_call
from numpy.testing import assert_array_equal

import ukern
from ukern.harness.operators import network


class Tensor:
    """Offers its elements by DLPack alone."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__
        self.shape = array.shape


class OldTensor:
    """Offers DLPack as it was before version 1, which cannot say that memory is writeable."""

    def __init__(self, array):
        self.__dlpack__ = lambda stream=None: array.__dlpack__()
        self.__dlpack_device__, self.shape = array.__dlpack_device__, array.shape


class GpuTensor:
    def __dlpack__(self, **options):
        raise BufferError("the tensor is on another device")

    def __dlpack_device__(self):
        return 2, 0


@every_call
@pytest.mark.parametrize("producer", [Tensor, OldTensor])
def test_a_plan_sees_later_changes_to_a_tensor(call, producer):
    x = call.matrix(30, 50)[:, :40]
    plan = call.plan(producer(x))
    x[...] = 7 - x
    assert_array_equal(plan(), call.expected(x))


@every_call
def test_a_tensor_can_be_out(call):
    x = call.matrix(30, 50)
    out = np.zeros_like(call(x))
    tensor = Tensor(out)
    assert call(x, out=tensor) is tensor
    assert_array_equal(out, call.expected(x))


def test_convolutions_and_models_take_tensors_without_a_copy():
    trial = network.timed("mobilenet_v2", False, 0.35, 32)
    [x], conv = trial.args, ukern.Conv2d(np.ones((4, 3, 3, 3), "f4"))
    for operator in (conv, trial.operator):
        plan = ukern.plan(operator, Tensor(x))
        x += 1
        assert_array_equal(plan(), operator(x))


def test_a_tensor_on_another_device_is_refused_by_name():
    with pytest.raises(TypeError, match=r"x cannot be read as an array on the CPU.*another device"):
        ukern.transpose(GpuTensor())


@pytest.mark.host
def test_pytorch_tensors_go_in_and_out_without_a_copy():
    torch = pytest.importorskip("torch")
    x, out = torch.rand(30, 50)[:, ::2], torch.zeros(25, 30)
    plan = ukern.plan(ukern.transpose, x, out=out)
    x += 1
    plan()
    assert torch.equal(out, x.T)
    for refused in (torch.rand(2, 2, requires_grad=True), torch.zeros(2, dtype=torch.bfloat16)):
        with pytest.raises(TypeError, match="x cannot be read"):
            ukern.transpose(refused)
    negated = torch.tensor([[1 + 2j, 3 + 4j]]).conj().imag  # its sign is a flag, not in memory
    with pytest.raises(TypeError, match="resolve_neg"):
        ukern.transpose(negated)


@pytest.mark.host
def test_a_plan_follows_a_tensor_whose_memory_moves():
    torch = pytest.importorskip("torch")
    x, out = torch.rand(300, 500), torch.zeros(500, 300)
    plan = ukern.plan(ukern.transpose, x, out=out)
    x.share_memory_(), out.share_memory_()
    x += 1
    assert plan() is out and torch.equal(out, x.T)
    x.resize_(10, 10)
    with pytest.raises(ValueError, match="plan again"):
        plan()
