"""What the Kubernetes provider cannot do for us, done on the API directly."""
