"""Redis: the connection, the keys, the scripts, and upgrades of what is stored."""
