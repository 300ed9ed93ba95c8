"""A typed client of the REST API. It knows nothing of Django."""

from tickwork.client.client import Client
from tickwork.client.errors import ApiError, BadSetting, ClientError, Unreachable

__all__ = ["ApiError", "BadSetting", "Client", "ClientError", "Unreachable"]
