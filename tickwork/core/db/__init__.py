"""Talking to the database: transactions, locks, the schema and hand-written SQL."""
