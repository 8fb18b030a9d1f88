"""What drives a live server: replays, the demo, loading and warm starts."""
