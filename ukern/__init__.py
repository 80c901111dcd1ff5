"""Generated, tuned CPU microkernels, with NumPy operators on top."""

from typing import TYPE_CHECKING, Any

from .core import threadpools
from .ops.conv2d import Conv2d
from .ops.matmul import matmul
from .ops.pack import Packed, pack
from .ops.qadd import qadd
from .ops.qmatmul import qmatmul
from .ops.transpose import transpose
from .plans import Plan, plan
from .quant import FixedPoint, Quant

if TYPE_CHECKING:
    from .networks.model import Model, load
else:

    def __getattr__(name: str) -> Any:
        """Networks are imported on first use, which keeps `import ukern` quick."""
        if name not in ("Model", "load"):
            raise AttributeError(f"module 'ukern' has no attribute {name!r}")
        from .networks import model

        return getattr(model, name)


__all__ = [
    "Conv2d",
    "FixedPoint",
    "Model",
    "Packed",
    "Plan",
    "Quant",
    "load",
    "matmul",
    "pack",
    "plan",
    "qadd",
    "qmatmul",
    "transpose",
]

threadpools.register()
