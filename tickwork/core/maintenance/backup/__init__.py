"""A whole installation in one file, which any database and any later release can restore."""
