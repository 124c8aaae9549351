"""What each instruction means. Related instructions share a file, and every file here is found."""
