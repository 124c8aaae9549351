"""What this machine offers: arrays, threads and the CUDA context."""
