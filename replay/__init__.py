"""Experiments on simulators, and evaluation on logs."""
