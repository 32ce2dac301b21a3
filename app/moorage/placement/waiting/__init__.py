"""Commits that wait for room, by priority and then by arrival."""
