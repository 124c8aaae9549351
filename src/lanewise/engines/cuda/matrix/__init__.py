"""Matrix instructions in a warp: on tensor cores where they fit, and otherwise product by product."""
