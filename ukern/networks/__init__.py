"""Whole networks. All that is known of an operator is in its own file under `operators/`.

At load, `onnx` turns a file into a `graph`, and `passes` simplify it and pack its weights. For each
input shape, `shaping` sizes the tensors, `batches` cuts the batch into chunks, `groups` finds the
nodes that run together, `placement` lays out the tensors, and `lowering` adds the steps.
"""
