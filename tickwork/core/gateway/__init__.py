"""All that a node may call: joining, heartbeats, its assignments and their variables."""
