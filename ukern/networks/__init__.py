"""Whole networks.

At load, `reading` turns an ONNX file into a `graph`, and `passes` fuse it and pack its weights. For
each input shape, `shapes` makes the graph concrete, `batches` cuts the batch into chunks, `runs`
finds the chains of layers, `placement` lays out the tensors, and `lowering` adds the steps.
"""
