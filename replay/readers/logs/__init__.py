"""Readers of decision logs."""
