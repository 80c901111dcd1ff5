"""Generated, tuned CPU microkernels, with NumPy operators on top."""

from .core import threadpools
from .ops.conv2d import Conv2d
from .ops.matmul import matmul
from .ops.pack import Packed, pack
from .ops.qadd import qadd
from .ops.qmatmul import qmatmul
from .ops.transpose import transpose
from .plans import Plan, plan
from .quant import FixedPoint, Quant

__all__ = [
    "Conv2d",
    "FixedPoint",
    "Packed",
    "Plan",
    "Quant",
    "matmul",
    "pack",
    "plan",
    "qadd",
    "qmatmul",
    "transpose",
]

threadpools.register()
