"""The web role's process, and what stands between a connection and a page or a route."""
