"""Networks for the harness: the built-in ones, random ones, their reference, and their ONNX form."""
