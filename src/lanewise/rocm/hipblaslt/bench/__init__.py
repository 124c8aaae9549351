"""`lanewise gemm`, which is also `hipblaslt-bench`."""
