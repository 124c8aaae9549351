"""Expand a sweep file, then build and verify its kernels in other processes."""
