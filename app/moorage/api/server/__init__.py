"""The listeners, who may call what on them, and uvicorn."""
