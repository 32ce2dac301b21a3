"""Where the state comes from, and where bindings go."""
