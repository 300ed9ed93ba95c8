"""Runs that someone asks for: one, a batch, a rerun or a backfill."""
