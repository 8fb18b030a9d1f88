"""Starting and stopping: the port, the workers and the private Redis."""
