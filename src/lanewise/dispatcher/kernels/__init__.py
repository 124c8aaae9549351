"""The GEMM in the tile language. It sees a `Plan`, and knows nothing of configurations or launches."""
