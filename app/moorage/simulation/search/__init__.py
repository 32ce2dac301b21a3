"""Searching for a better assignment than one-by-one scheduling gives. The filters still decide."""
