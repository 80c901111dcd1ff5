"""The formulas that tables and references are made from have the kernels' bits."""

import numpy as np

from ukern import Quant
from ukern.core.arrays import UINT8
from ukern.harness.maps import apply
from ukern.networks import formulas
from ukern.networks.graph import Node
from ukern.steps.maps import qmul


def test_a_quantised_product_rounds_as_its_kernel_does():
    # For these scales, a ratio that is rounded twice moves a product across a tie.
    quants = Quant(0.024867262691259384), Quant(0.003505472792312503), Quant(0.00955104548484087)
    a, b = np.indices((256, 256), UINT8)
    by_kernel = apply(qmul, (UINT8, *quants), a, b, out=np.empty_like(a))
    node = Node("Mul", ("a", "b"), "y", {"quants": quants}, UINT8)
    np.testing.assert_array_equal(formulas.apply(node, a, b), by_kernel)
