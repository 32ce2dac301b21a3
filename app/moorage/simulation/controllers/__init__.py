"""What kube-controller-manager would do about each workload, until nothing more changes."""
