"""Reports on decisions, and what they say was examined."""
