"""ROCm's interfaces, translated to the runtime."""
