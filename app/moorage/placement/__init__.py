"""Placement requests from services and people, without HTTP."""
