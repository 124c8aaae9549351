"""The rows of the engines' table, in groups."""
