"""Matrix products with native kernels: one problem, and the algorithms that solve it on each engine."""
