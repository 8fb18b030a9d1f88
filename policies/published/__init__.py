"""The policies from the literature, one to a file."""
