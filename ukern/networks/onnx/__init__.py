"""From an ONNX file to a graph. Nothing else in the library needs the onnx package."""

try:
    import onnx  # noqa: F401
except ImportError as error:
    raise ImportError("reading ONNX needs the onnx package; ukern's `onnx` extra has it") from error
