"""The formulas that tables are made from have the kernels' bits."""

import numpy as np

from ukern import Quant
from ukern.core.arrays import UINT8
from ukern.harness.maps import apply
from ukern.networks.operators.arithmetic import QuantisedMul
from ukern.steps.maps import qmul


def test_a_quantised_product_rounds_as_its_kernel_does():
    # For these scales, a ratio that is rounded twice moves a product across a tie.
    quants = Quant(0.024867262691259384), Quant(0.003505472792312503), Quant(0.00955104548484087)
    a, b = np.indices((256, 256), UINT8)
    by_kernel = apply(qmul, (UINT8, *quants), a, b, out=np.empty_like(a))
    np.testing.assert_array_equal(QuantisedMul(*quants).evaluate(None, a, b), by_kernel)
