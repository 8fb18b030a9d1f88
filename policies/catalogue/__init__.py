"""What a model chooses among: features, items and links."""
