"""What a click earns, learned from amounts that are rare, heavy-tailed and late."""
