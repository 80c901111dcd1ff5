"""Rewrites of a graph that keep its results. Each is a function from a graph to a graph."""

import numpy as np

from ..graph import Graph
from .activations import fuse_activations
from .normalisation import fold_normalisation
from .quantised import dequantise_weights, group_quantised, hoist_quantise
from .scalars import squeeze_scalars
from .swish import find_hard_swish
from .tables import make_tables
from .transposes import sink_transposes

# These settle which arithmetic a file means: the rest only make it faster.
MEANING = hoist_quantise, group_quantised, dequantise_weights
# Tables come before the float rewrites, which may change the last bit of what a table rounds.
PASSES = (
    *MEANING,
    squeeze_scalars,
    sink_transposes,
    make_tables,
    find_hard_swish,
    fold_normalisation,
    fuse_activations,
)


def optimise(graph: Graph) -> Graph:
    with np.errstate(all="ignore"):
        for rewrite in PASSES:
            graph = rewrite(graph)
    return graph
