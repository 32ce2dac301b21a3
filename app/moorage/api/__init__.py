"""HTTP: the FastAPI application, its bodies and its server."""
