"""From raw features to short vectors of unit-free numbers: φ for a context, and ψ for an item."""
