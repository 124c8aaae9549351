"""Code objects, their instructions, and what each instruction means."""
