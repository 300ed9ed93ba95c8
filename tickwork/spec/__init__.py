"""What a definition may hold. Pages, routes and files are all checked by these."""
