"""Builds exports, and times them beside the library or, in Node, beside ONNX Runtime Web."""
