"""The planner's choices for each class of products with packed weights, as a table for ukern_product.c."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product
from math import isqrt

from ...core.builder import Builder
from ...core.choices import Chooser
from ...core.cpu import Caches
from ...core.formats import Format
from ...core.kernels import Kernel
from ...core.program import Fields
from ...core.views import FIRST_ARRAY, View
from ...steps.epilogue import Epilogue
from ...steps.products import multiply
from ...steps.products.operands import Operand
from ...steps.products.tiles import parts, right_panels
from ...steps.products.weights import Layout
from .tables import Tables

Span = tuple[int, int]  # the least and the greatest length of a class

# Where each class starts, and where the last is taken to end.
ROWS = (1, 2, 3, 5, 9, 13, 32, 128, 512, 2048, 8192, 32768, 131072)
DEPTHS = (1, 2, 3, 4, 5, 9, 16, 32, 64, 128, 320, 640, 1280, 8192)
COLUMNS = (1, 2, 3, 4, 5, 9, 17, 25, 64, 256, 1024, 4096, 32768)
PERIODS = 8  # from this many panels on, the layout follows only the columns of the last
SCRATCH_BYTES = 64 << 10  # as in ukern_product.c
A, B, C = range(FIRST_ARRAY, FIRST_ARRAY + 3)
TYPES = {"f16": "F16", "f32": "F32", "f64": "F64", "bf16": "BF16", "u8s8": "S8"}


def _spans(starts: Sequence[int]) -> list[Span]:
    return [(least, end - 1) for least, end in pairwise(starts)]


def _operands(chooser: Chooser, format: Format, m: int, k: int, n: int) -> tuple[Operand, Operand]:
    """A's rows have gaps, so that the planner does not count on their having none."""
    size, panels = format.left.itemsize, right_panels(chooser, format, n, k)
    weights = Layout((n, k), format.right, panels).operand(View(B, 0, (), (), format.right))
    return Operand(View(A, 0, (m, k), ((k + 1) * size, size), format.left)), weights


def _layout(chooser: Chooser, format: Format, k: int, n: int) -> list[Kernel]:
    """The kernel of whole panels and those of the narrower ones, or else the dot product for rows."""
    a, w = _operands(chooser, format, 512, k, n)
    if not w.panels:
        return [parts(chooser, "", "dot", format, a, w)[0].kernel]
    # With one more panel, there is a whole one.
    wider = w._replace(view=w.view.as_strided((n + w.panels.width, k), w.view.strides))
    return [part.kernel for part in parts(chooser, "", "gemm", format, a, wider)]


def _planned(chooser: Chooser, a: Operand, w: Operand, c: View) -> Fields:
    """With caches that shrink until what is staged fits the stack."""
    target = chooser.target
    while True:
        multiply(b := Builder(1, Chooser(chooser.settings, target=target)), a, w, c, Epilogue())
        if b.scratch_bytes <= SCRATCH_BYTES or target.caches.l1 < 1024:
            [step] = b.steps
            return step.job.fields if b.scratch_bytes <= SCRATCH_BYTES else {}
        target = replace(target, caches=Caches(*(size // 2 for size in target.caches)))


def _serves_its_class(job: Fields) -> bool:
    """A kernel that reads a plain B where it lies is chosen for the exact number of its columns."""
    if not job:
        return False
    part = job["parts"][0]
    return len(job["parts"]) == 1 and ("_dot_" in part["kernel"] or bool(part["b"].get("count")))


def _blocks(chooser: Chooser, format: Format, spans: Sequence[Span]) -> Fields:
    """Of a product on panels. Nothing is staged, so the middle of its class stands for it."""
    m, k, n = middles = [isqrt(least * greatest) for least, greatest in spans]
    a, w = _operands(chooser, format, m, k, n)
    size = format.accumulator.itemsize
    job = _planned(chooser, a, w, View(C, 0, (m, n), (n * size, size), format.accumulator))
    axes = {"m_block": 0, "strip": 0, "k_block": 1, "n_block": 2}
    return {name: job[name] if job[name] < middles[i] else spans[i][1] for name, i in axes.items()}


def _on_rows(
    tables: Tables, chooser: Chooser, format: Format, sizes: Sequence[int], gap: int
) -> Fields:
    """Of a product whose weights are rows. The greatest of its class stands for it, so that what is
    staged fits the others too. The rows of C lie `gap` elements apart."""
    (m, k, n), size = sizes, format.accumulator.itemsize
    a, w = _operands(chooser, format, m, k, n)
    c = View(C, 0, (m, n), ((n + gap) * size, size), format.accumulator)
    job = _planned(chooser, a, w, c)
    if not _serves_its_class(job):
        dot = Chooser(forced=_layout(chooser, format, k, n)[0], target=chooser.target)
        multiply(b := Builder(1, dot), a, w, c, Epilogue())
        job = b.steps[0].job.fields
    part, copied = job["parts"][0], "m_block n_block k_block strip tile tile_stride tile_row"
    fields = {name: job[name] for name in copied.split() if name in job}
    fields |= {"kernel": tables.kernel(part["kernel"]), "b_panel": part["b_panel"]}
    fields["swapped"] = int(job["operands"][0]["ref"][0] == B)
    for name, staging in ("a", job["a"]), ("b", part["b"]), ("c", job.get("c", {})):
        if staging.get("count"):
            fields[name] = tables.pointer("uk_staging", staging)
    return fields | ({"b_stride": part["b_stride"]} if "b" in fields else {})


def _choice(
    tables: Tables, chooser: Chooser, format: Format, spans: Sequence[Span], gap: int
) -> str:
    """A ukern_product_choice."""
    m, k, n = (greatest for _, greatest in spans)
    if right_panels(chooser, format, n, k):
        fields = _blocks(chooser, format, spans)
    else:  # in whole panels, or the planner would add a part for the rest of a swapped product
        fields = _on_rows(tables, chooser, format, (m + (m >= 31), k, n), gap)
    return "{" + ", ".join(f".{name} = {value}" for name, value in fields.items()) + "}"


def table(tables: Tables, chooser: Chooser, format: Format) -> str:
    """The fields of a ukern_product_table that follow its features."""
    # A tuned width would differ from class to class, and the layouts have one period.
    settings = {key: knobs for key, knobs in chooser.settings.items() if "/packing/" not in key}
    chooser = Chooser(settings, target=chooser.target)
    period = _layout(chooser, format, DEPTHS[-1], COLUMNS[-1])[0].columns
    layouts = [
        "{{"
        + ", ".join(f"&ukern_variants[INDEX_{tables.kernel(kernel.name)}]" for kernel in own)
        + "}}"
        for (_, k), n in product(_spans(DEPTHS), range((PERIODS + 1) * period))
        for own in [_layout(chooser, format, k, max(n, 1))]
    ]
    fields = [
        f"UKERN_{TYPES[format.name]}",
        *(tables.classes(s[:-1]) for s in (ROWS, DEPTHS, COLUMNS)),
    ]
    fields += [str(period), str(PERIODS), tables.indexed("ukern_panels", "layouts", layouts)]
    if not format.is_integer:  # whose blocks are those that fit the stack
        columns = [*((n, 1) for n in _spans(COLUMNS)), ((1, 1), 0)]
        choices = [
            _choice(tables, chooser, format, (m, k, n), gap)
            for m, k, (n, gap) in product(_spans(ROWS), _spans(DEPTHS), columns)
        ]
        fields.append(tables.indexed("ukern_product_choice", "products", choices))
    return ", ".join(fields + ["NULL, NULL"] * format.is_integer)
