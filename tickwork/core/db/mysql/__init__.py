"""The database engine for MySQL and MariaDB. Django looks for it in `base`."""
