"""What forms are built from."""
