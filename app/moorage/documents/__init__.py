"""From JSON or YAML text to documents, and the faults found in them."""
