"""Gangs behind kube-scheduler, which asks about one pod at a time."""
