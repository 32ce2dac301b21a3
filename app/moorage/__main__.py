"""`python -m moorage`."""

from moorage.cli import app

if __name__ == "__main__":  # The process of a search imports this too.
    app(prog_name="moorage")
