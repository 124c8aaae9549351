"""AMD's low-precision matrix stack, running with no AMD GPU."""
