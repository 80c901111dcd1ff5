"""Trials of matmul and qmatmul, which the gemm, dot, pack and finish families share."""
