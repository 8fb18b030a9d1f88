"""Array types, a hash table and compilation."""
