"""The figures of `/metrics`. All come from the database, so every web node gives the same."""
