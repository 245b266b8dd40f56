"""Starting, running and stopping the local cluster."""
