"""The gateway over HTTPS, for an agent: Python 3.9 and its standard library."""
