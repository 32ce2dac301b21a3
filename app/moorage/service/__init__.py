"""The parts wired together, and their lifetimes."""
