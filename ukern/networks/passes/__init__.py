"""Rewrites of a graph that keep its results. Most are rules for the matcher in `patterns`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..graph import Graph, ShapedGraph
from ..patterns import rewrite
from . import (
    attention,
    axes,
    blockwise,
    dynamic,
    folding,
    gelu,
    norms,
    powers,
    quantised,
    rotary,
    swish,
)

PASSES: dict[str, Callable[[Graph], Graph]] = {
    # These settle which arithmetic a file means: the rest only make it faster.
    "hoist_quantise": partial(rewrite, rules=quantised.HOIST),
    "group_quantised": partial(rewrite, rules=quantised.GROUP),
    "dequantise_weights": partial(rewrite, rules=quantised.FLOAT_WEIGHTS),
    "squeeze_scalars": partial(rewrite, rules=axes.SCALARS),
    "fuse_dynamic": dynamic.fuse_dynamic,
    "sink_transposes": partial(rewrite, rules=axes.TRANSPOSES),
    # Tables come before the float rewrites, which may change the last bit of what a table rounds.
    "make_tables": quantised.make_tables,
    "find_gelus": gelu.find_gelus,
    "find_swishes": partial(rewrite, rules=swish.RULES),
    "find_norms": partial(rewrite, rules=norms.RULES),
    "fold_normalisation": partial(rewrite, rules=folding.NORMALISATION),
    "fold_block_bias": partial(rewrite, rules=blockwise.BIAS),
    "simplify_powers": partial(rewrite, rules=powers.RULES),
}


def optimise(graph: Graph) -> Graph:
    with np.errstate(all="ignore"):
        for apply in PASSES.values():
            graph = apply(graph)
    return graph


def optimise_shaped(shaped: ShapedGraph) -> ShapedGraph:
    """The rewrites that need shapes."""
    graph, shapes = shaped
    graph = rewrite(folding.fold_padding(graph), (*rotary.RULES, *attention.RULES), shapes)
    return ShapedGraph(graph, shapes)
