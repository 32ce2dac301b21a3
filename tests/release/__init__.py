"""What each release promised, recorded from it and replayed against the current code."""
