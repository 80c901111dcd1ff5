import operator
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ukern import Packed
from ukern.core.arrays import Array
from ukern.core.bfloat16 import is_bfloat16
from ukern.networks.tensors import Port
from ukern.steps.products.codes import BlockLayout

from ...bfloat16 import cast
from ...families.blockwise import layout_of
from ...memory import aligned
from ...operators.products.references import plain
from ...trial import Trial
from . import PeerCall
from .activations import POST_OPS, in_onnx, then_in_torch
from .libraries import fastest, onnx_model, onnx_runtime, torch_on


def _operands(trial: Trial) -> list[Array]:
    """Weights that ukern holds in half precision are float32 to the peers, which is their best."""
    dtype = trial.kwargs["out"].dtype
    return [
        x if isinstance(x, np.ndarray) and x.dtype == dtype else aligned(cast(plain(x), dtype))
        for x in trial.args
    ]


def _numpy(trial: Trial, threads: int) -> PeerCall | None:
    from threadpoolctl import threadpool_limits

    out = trial.kwargs["out"]
    if is_bfloat16(out.dtype) or layout_of(trial.args[1]) or "activation" in trial.kwargs:
        return None
    if out.dtype == np.float16 and trial.work.multiply_adds > 1e7:
        return None  # it has no BLAS for these, and would take minutes
    threadpool_limits(threads, "blas")
    if trial.new_result:
        return partial(operator.matmul, *_operands(trial))
    return partial(np.matmul, *_operands(trial), out=out)


def _on_packed_weights(
    torch: Any, a: Any, b: Any, bias: Any = None, activation: str | None = None
) -> Iterator[PeerCall]:
    """The linear layers that `torch.compile` chooses among for frozen weights."""
    weight, rows = b.T.contiguous(), a.numel() // a.shape[-1]
    halved = a.dtype == torch.bfloat16
    if torch.backends.mkldnn.is_available() and (
        not halved or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    ):
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, rows)
        linear = torch.ops.mkldnn._linear_pointwise.default
        yield partial(linear, a, packed, bias, *POST_OPS[activation])
        if torch.backends.mkl.is_available() and not halved:
            packed = torch.ops.mkl._mkl_reorder_linear_weight(weight, rows)
            run = partial(torch.ops.mkl._mkl_linear.default, a, packed, weight, bias, rows)
            yield then_in_torch(torch, run, activation)


def _tensor(torch: Any, array: Array) -> Any:
    if is_bfloat16(array.dtype):
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _torch(trial: Trial, threads: int) -> PeerCall | None:
    if layout_of(trial.args[1]):
        return None
    torch, out = torch_on(threads), trial.kwargs["out"]
    a, b, c = (_tensor(torch, x) for x in (*_operands(trial), out))
    if activation := trial.kwargs.get("activation"):
        bias = torch.from_numpy(trial.kwargs["bias"])
        linear = partial(torch.nn.functional.linear, a, b.T.contiguous(), bias)
        packed = _on_packed_weights(torch, a, b, bias, activation)
        return fastest([then_in_torch(torch, linear, activation), *packed])
    into = {} if trial.new_result or (out.ndim > 2 and not out.flags.c_contiguous) else {"out": c}
    multiply = torch.mm if a.ndim == b.ndim == 2 else torch.matmul
    runs: list[PeerCall] = [partial(multiply, a, b, **into)]
    if isinstance(trial.args[1], Packed) and b.ndim == 2 and out.flags.c_contiguous:
        runs += (
            _on_packed_weights(torch, a, b) if c.dtype in (torch.float32, torch.bfloat16) else ()
        )
        if c.dtype == torch.bfloat16:  # without oneDNN, it is far faster on transposed weights
            runs.append(partial(torch.nn.functional.linear, a, b.T.contiguous()))
    return fastest(runs)


def on_constant_weights(
    trial: Trial, nodes: list[Any], operands: list[Array], constants: dict[str, Array], threads: int
) -> PeerCall:
    """Runs nodes that take "a" and "b". Whichever of them is packed is a constant."""
    from onnx import helper

    def transpose(source: str, target: str, rank: int) -> Any:
        perm = *range(rank - 2), rank - 1, rank - 2
        return helper.make_node("Transpose", [source], [target], perm=perm)

    inputs: dict[str, Array] = {}
    for name, given, array in zip("ab", trial.args, operands, strict=False):
        if isinstance(given, Packed):
            constants[name] = np.ascontiguousarray(array)
        elif array.flags.c_contiguous:
            inputs[name] = array
        else:  # it has no strides, so a column-major operand is the transpose of an input
            inputs[f"{name}_turned"] = np.ascontiguousarray(array.mT)
            nodes = [transpose(f"{name}_turned", name, array.ndim), *nodes]
    if not (out := trial.kwargs["out"]).flags.c_contiguous and not trial.new_result:
        nodes[-1].output[0] = "rows"
        nodes, out = [*nodes, transpose("rows", "out", out.ndim)], out.mT
    out = aligned(np.ascontiguousarray(out))
    model = onnx_model(nodes, inputs, constants, out)
    return onnx_runtime(trial, model, inputs, {"out": out}, threads)


def _in_blocks(trial: Trial, layout: BlockLayout, threads: int) -> PeerCall:
    """MatMulNBits on the same codes, with the same leave to round."""
    from ...operators.networks.draws.blockwise import matmul_nbits
    from ...operators.networks.writing import Writer

    (a, b), out, w = trial.args, aligned(trial.kwargs["out"]), Writer(17)
    level = 4 if trial.kwargs.get("precision") == "int8" else 0
    matmul_nbits(w, "a", layout.unpack(b.data[0]), accuracy_level=level, output="out")
    model = w.model([Port("a", a.shape, a.dtype)], [Port("out", out.shape, out.dtype)])
    return onnx_runtime(trial, model.SerializeToString(), {"a": a}, {"out": out}, threads)


def _onnx_runtime(trial: Trial, threads: int) -> PeerCall | None:
    from onnx import helper

    if not any(isinstance(x, Packed) for x in trial.args) or not _row_major(trial):
        return None
    if is_bfloat16(trial.kwargs["out"].dtype):
        return None
    if layout := layout_of(trial.args[1]):
        return _in_blocks(trial, layout, threads)
    nodes, constants = [helper.make_node("MatMul", ["a", "b"], ["out"])], {}
    if activation := trial.kwargs.get("activation"):
        nodes[0].output[0], constants = "product", {"bias": trial.kwargs["bias"]}
        nodes.append(helper.make_node("Add", ["product", "bias"], ["sums"]))
        nodes += in_onnx(activation, "sums", "out")
    return on_constant_weights(trial, nodes, _operands(trial), constants, threads)


def _row_major(trial: Trial) -> bool:
    arrays = (*trial.args, trial.kwargs["out"])
    return all(x.flags.c_contiguous for x in arrays if isinstance(x, np.ndarray))


PEERS = {"NumPy": _numpy, "PyTorch": _torch, "ONNX Runtime": _onnx_runtime}
