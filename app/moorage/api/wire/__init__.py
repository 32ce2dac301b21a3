"""Request and reply bodies, and the OpenAPI contract that describes them."""
