"""Which ready runs a node takes."""
