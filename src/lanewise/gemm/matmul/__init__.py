"""`lw.matmul`: the caller's arrays as a GEMM problem."""
