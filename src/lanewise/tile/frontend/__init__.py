"""From a Python function to a trace of it: `rewrite` turns its control flow into calls to `control`."""
