"""What users did, and the signals that are drawn from it."""
