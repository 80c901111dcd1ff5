"""Attention: ONNX's, ONNX Runtime's, and the step that these and the spelled-out forms become."""

from collections.abc import Collection
from math import inf, isfinite

import numpy as np

from ...core.arrays import BOOL, FLOAT32, INT32, INT64
from ...core.views import DType, Shape, View
from ...steps.attention import Attention, attend, default_scale, result_shape
from ...steps.gathers import along, gather
from ..nodes import Known, Node, Operator
from ..placement import Site, with_rank
from ..scope import Operation, Scope
from ..tensors import Name
from .arithmetic import Add
from .base import OnnxOperator, spell
from .copies import Pad
from .heads import AcrossHeads, Heads, Merged, rows_last, whole
from .mapped import cast
from .rotary import Positions, Rotated, rotated, rotated_width
from .slices import Sliced, Split, SplitPart
from .views import Identity

DOUBLE = 11  # ONNX's code for the type
WINDOWS = "left_window_size", "right_window_size"


class Attended(Operator):
    """Its inputs are q, k, v and perhaps a mask."""

    how: Attention

    @property
    def name(self) -> str:
        return "Attention"

    def infer(self, *shapes: Shape) -> Shape:
        return result_shape(*shapes)

    def lower(self, site: Site, q: View, *others: View) -> None:
        # Heads that were cut from a projection's rows go back into such rows, for the next one.
        out = site.make(rows_last(with_rank(q, len(site.shape()))))
        attend(site.b, self.how, out, q, *others)

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return len(result) > 2


class Attending(Operator):
    """Before shapes are known. Its inputs are q, k and v in heads, a mask, and the past keys."""

    scale: float | None
    causal: bool
    softcap: float = 0
    pads_mask: bool = False  # keys beyond the mask's end are hidden
    mask_type: DType = FLOAT32

    def __post_init__(self) -> None:
        if not (isfinite(self.scale or 0) and isfinite(self.softcap)):
            raise ValueError("its scale and its softcap must be finite")

    @property
    def name(self) -> str:
        return "Attention"

    def specialise(self, node: Node, known: Known) -> list[Node]:
        q, k, v, mask, past = node.inputs
        nodes, keys = [], known.shapes[k][2]
        if mask and self.pads_mask and (given := known.shapes[mask][-1:]) and given[0] < keys:
            pads = known.constant((node.output, "pads"), np.array([0, int(keys - given[0])]))
            axes = known.constant((node.output, "axes"), np.array([-1]))
            pad = Pad(fill=0 if self.mask_type == BOOL else -inf)
            nodes.append(node.part("padded", pad, mask, pads, axes, dtype=self.mask_type))
            mask = nodes[0].output
        scale = default_scale(known.shapes[q]) if self.scale is None else self.scale
        diagonal = (known.shapes[past][2] if past else 0) if self.causal else None
        op = Attended(Attention(scale, diagonal, max(self.softcap, 0)))
        return [*nodes, node.becomes(op, q, k, v, *[mask] * bool(mask))]


def in_heads(s: Scope, o: Operation, counts: tuple[int, int], *inputs: Name) -> list[Name]:
    """q, k and v, given the counts of the first's heads and of the others'."""
    each = zip((*counts, counts[1]), inputs, strict=True)
    return [s.add(o, Heads(count), s.operand(x, FLOAT32)) for count, x in each]


def with_cache(
    s: Scope, o: Operation, op: Attending, heads: list[Name], mask: Name, *past: Name
) -> list[Name]:
    """The result, laid out as the node's first input is, and the present keys and values."""
    q, *present = heads
    if any(past):
        past = tuple([s.operand(name, FLOAT32) for name in past])
        present = [spell(s, o, "Concat", *both, axis=2) for both in zip(past, present, strict=True)]
    y = s.add(o, op, q, *present, mask, past[0])
    return [s.add(o, Merged(), y, s.operand(o.input(0))), *present]


class OnnxAttention(OnnxOperator, reads="Attention"):
    @classmethod
    def is_rare(cls, s: Scope, o: Operation, needed: Collection[Name]) -> bool:
        windows = [o.attrs.get(name, -1) for name in WINDOWS]
        types = {s.dtype(name) for name in o.inputs if name} - {FLOAT32, BOOL}
        gives_scores = any(name in needed for name in o.outputs[3:] if name)
        precise = o.attrs.get("softmax_precision") == DOUBLE
        return bool(types) or windows != [-1, -1] or gives_scores or precise

    @classmethod
    def read(cls, s: Scope, o: Operation) -> list[Name]:
        for name in "softmax_precision", "qk_matmul_output_mode", *WINDOWS:
            o.attrs.pop(name, None)
        counts = o.attrs.pop("q_num_heads", 0), o.attrs.pop("kv_num_heads", 0)
        mask = o.input(3) and s.operand(o.input(3), FLOAT32, BOOL)
        op = Attending(
            o.attrs.pop("scale", None), bool(o.attrs.pop("is_causal", 0)),
            o.attrs.pop("softcap", 0), o.opset >= 24, s.dtype(o.input(3)),
        )  # fmt: skip
        heads = in_heads(s, o, counts, *o.inputs[:3])
        return with_cache(s, o, op, heads, mask, o.input(4), o.input(5))


class MultiHeadAttention(OnnxOperator, reads="com.microsoft.MultiHeadAttention"):
    limits = "no packed inputs, mask of lengths or shared cache"

    @classmethod
    def read(cls, s: Scope, o: Operation) -> list[Name]:
        if any(o.inputs[8:]) or not (o.input(1) and o.input(2)):
            raise ValueError("packed inputs and a shared cache are not supported")
        count, hidden = whole(o, "num_heads"), o.attrs.pop("mask_filter_value", -10000.0)
        op = Attending(o.attrs.pop("scale", 0) or None, bool(o.attrs.pop("unidirectional", 0)))
        inputs = [s.operand(name, FLOAT32) for name in o.inputs[:3]]
        if o.input(3):
            bias = s.operand(o.input(3), FLOAT32)
            inputs = [s.add(o, Biased(i), x, bias, inputs[0]) for i, x in enumerate(inputs)]
        mask = o.input(5) and s.operand(o.input(5), FLOAT32)
        if o.input(4):
            flags = s.add(o, AcrossHeads(), s.operand(o.input(4), INT32), dtype=INT32)
            seen = spell(s, o, "Greater", flags, s.new_constant(0, INT32))
            padding = spell(s, o, "Where", seen, *[s.new_constant(x, FLOAT32) for x in (0, hidden)])
            mask = spell(s, o, "Add", padding, mask) if mask else padding
        heads = in_heads(s, o, (count, count), *inputs)
        return with_cache(s, o, op, heads, mask, o.input(6), o.input(7))


class Biased(Operator):
    """Adds its part of the bias for q, k and v. Its inputs are one of those, the bias and q."""

    index: int

    def specialise(self, node: Node, known: Known) -> list[Node]:
        x, bias, q = node.inputs
        if len(shape := known.shapes[x]) != 3:  # keys and values in heads have it already
            return [node.becomes(Identity(), x)]
        start = self.index * known.shapes[q][-1]
        if len(known.shapes[bias]) != 1 or start + shape[2] > known.shapes[bias][0]:
            raise ValueError("its bias must be those of q, k and v, end to end")
        part = node.part("bias", Sliced({0: (start, shape[2], 1)}), bias)
        return [part, node.becomes(Add(), x, part.output)]


class GroupQueryAttention(OnnxOperator, reads="com.microsoft.GroupQueryAttention"):
    limits = "no window, sinks or norms; a float cache without padding"

    @classmethod
    def read(cls, s: Scope, o: Operation) -> list[Name]:
        if any(o.inputs[11:]):
            raise ValueError("its inputs after attention_bias are not supported")
        o.expect("local_window_size", -1)
        o.expect("smooth_softmax", 0, -1)
        counts = whole(o, "num_heads"), whole(o, "kv_num_heads")
        causal = bool(o.expect("causal", 1, 0))
        op = Attending(o.attrs.pop("scale", 0) or None, causal, o.attrs.pop("softcap", 0))
        if o.input(1):
            q, k, v = in_heads(s, o, counts, *o.inputs[:3])
        else:
            sizes = [*counts, counts[1]]
            packed = s.add(o, Heads(sum(sizes)), s.operand(o.input(0), FLOAT32))
            inputs = packed, s.new_constant(sizes, INT64)
            q, k, v = (s.add(o, SplitPart(Split(1), i, 3), *inputs) for i in range(3))

        # seqlens_k has the position of each item's last token.
        past = spell(s, o, "Shape", o.input(3), start=2, end=3) if o.input(3) else ""
        past = s.operand(past or s.new_constant([0], INT64), INT64)
        positions = s.add(o, Positions(), past, q, dtype=INT64)
        last = spell(s, o, "Gather", positions, s.new_constant([-1], INT64), axis=1)
        right = spell(s, o, "Equal", last, cast(s, o, o.input(5), INT64))
        q = s.add(o, Unpadded(), q, cast(s, o, spell(s, o, "Not", right), INT32))

        interleaved = bool(whole(o, "rotary_interleaved"))
        if whole(o, "do_rotary"):
            tables = o.input(7), o.input(8)
            rotation = Rotated(True, interleaved, rotated_width(s, tables[0]))
            q, k = (rotated(s, o, rotation, x, o.input(9) or positions, *tables) for x in (q, k))
        mask = o.input(10) and s.operand(o.input(10), FLOAT32)
        return with_cache(s, o, op, [q, k, v], mask, o.input(3), o.input(4))


class Unpadded(Operator):
    """Its first input. The call fails unless the second is all zeros."""

    def infer(self, x: Shape, flags: Shape) -> Shape:
        return x

    def lower(self, site: Site, x: View, flags: View) -> None:
        b, picked = site.b, site.b.temporary(flags.shape, INT32)
        complaint = "has a padded or shared cache: seqlens_k + 1 must count all past and new keys"
        places = along(b.constant(np.zeros(1, INT32)), 0, flags)._replace(complaint=complaint)
        gather(b, "GroupQueryAttention", places, picked)
        b.release(picked)
        site.alias(x)
