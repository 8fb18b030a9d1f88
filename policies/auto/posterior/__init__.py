"""The belief about the weights, and its priors."""
