"""Plans a row of convolutions, pools and elementwise layers, depth first where that pays."""

from collections.abc import Sequence

from ...core.builder import Builder
from ...core.sizes import pin
from ...core.views import View
from ..convolutions import alone
from ..layers import Layer, Patch
from .lowering import lower
from .schedule import schedule
from .tiling import add_tiles


def chain_of_free_size(b: Builder, layers: Sequence[Layer], source: View, target: View) -> None:
    """Each layer runs on whole images, so that the same steps serve any height and width."""
    if any(layer.algorithm.patches for layer in layers):
        pin(*source.shape)
    b.is_stopgap = True
    lower(b, layers, source, target)


def chain(b: Builder, layers: Sequence[Layer], source: View, target: View) -> None:
    """Both views are (images, height, width, channels), with any strides. They must not overlap."""
    if not target.nbytes:
        return
    pin(*source.shape)  # tiles are cut to fit
    if len(layers) == 1 and (layer := alone(b, layers[0], source, target)):
        lower(b, [layer], source, target)
        return
    x, pieces = source, schedule(b, layers, source, target)
    for piece in pieces:
        shape, dtype = (source.shape[0], *piece.layers[-1].shape), piece.layers[-1].dtype
        y = target if piece is pieces[-1] else b.temporary(shape, dtype)
        head = piece.layers[0]
        if piece.tile:
            add_tiles(b, [Patch(piece.layers, piece.tile, x, y)], x.nbytes + y.nbytes)
        elif head.algorithm.patches:
            add_tiles(b, head.algorithm.patches(b, head, x, y), x.nbytes + y.nbytes)
        else:
            lower(b, piece.layers, x, y)
        if x is not source:
            b.release(x)
        x = y
