"""Compiled learning and scoring. tests/policies/auto/formulas.py states the same in plain NumPy."""
