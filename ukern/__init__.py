"""Generated, tuned CPU microkernels, with NumPy operators on top."""

from .core import threadpools
from .ops.qadd import qadd
from .ops.transpose import transpose
from .plans import Plan, plan
from .quant import Quant

__all__ = ["Plan", "Quant", "plan", "qadd", "transpose"]

threadpools.register()
