"""Work on a whole installation or project: migrations, backups, moves and expiry."""
