"""State from the Kubernetes API, and bindings to it."""
