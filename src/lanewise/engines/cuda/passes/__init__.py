"""Optimisations that LLVM lacks, on the text of its IR once variables have become SSA values."""
