"""Typed values whose operators emit LLVM IR."""
