"""The commands that work through the REST API."""
