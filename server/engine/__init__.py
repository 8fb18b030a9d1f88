"""Deciding, learning and managing models, on a worker's copies of them. It knows no HTTP."""
