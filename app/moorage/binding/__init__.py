"""The binding cycle, which the extender's bind and a standalone commit share."""
