"""Casts and quantisation of CUDA tensors, from the conversions that the CPU uses."""
