"""The calls of the client."""

from tickwork.client.base import BaseClient


class Client(BaseClient):
    """A connection to Tickwork's REST API, for one project."""
