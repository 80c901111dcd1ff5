"""Generated, tuned CPU microkernels, with NumPy operators on top."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core import lazy, threadpools

# Each name is imported on first use, so that a program pays only for the operators that it calls.
_HOMES = {
    "Conv2d": "ops.conv2d",
    "FixedPoint": "quant",
    "Model": "networks.model",
    "Packed": "ops.pack",
    "Plan": "plans",
    "Quant": "quant",
    "attention": "ops.attention",
    "export": "export",
    "layer_norm": "ops.lines",
    "load": "networks.model",
    "matmul": "ops.matmul",
    "pack": "ops.pack",
    "plan": "plans",
    "qadd": "ops.qadd",
    "qmatmul": "ops.qmatmul",
    "softmax": "ops.lines",
    "transpose": "ops.transpose",
}

if TYPE_CHECKING:
    from .export import export as export
    from .networks.model import Model as Model
    from .networks.model import load as load
    from .ops.attention import attention as attention
    from .ops.conv2d import Conv2d as Conv2d
    from .ops.lines import layer_norm as layer_norm
    from .ops.lines import softmax as softmax
    from .ops.matmul import matmul as matmul
    from .ops.pack import Packed as Packed
    from .ops.pack import pack as pack
    from .ops.qadd import qadd as qadd
    from .ops.qmatmul import qmatmul as qmatmul
    from .ops.transpose import transpose as transpose
    from .plans import Plan as Plan
    from .plans import plan as plan
    from .quant import FixedPoint as FixedPoint
    from .quant import Quant as Quant
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'ukern' has no attribute {name!r}")
        with lazy.importing():
            home = import_module(f".{_HOMES[name]}", __name__)
        value = globals().setdefault(name, getattr(home, name))  # the package `export` is callable
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})


threadpools.register()
