"""HIP source to code objects and host objects."""
