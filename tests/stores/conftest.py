from tests.stores.api_server import loopback  # noqa: F401
