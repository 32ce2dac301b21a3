"""The FastAPI endpoints."""
