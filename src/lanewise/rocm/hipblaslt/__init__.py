"""hipBLASLt, with objects and exceptions."""
