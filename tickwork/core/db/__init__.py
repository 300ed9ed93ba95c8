"""Working with the database, whatever its tables: transactions, engines, time and loops."""
