"""Nodes, their heartbeats, what wakes them, and the installation's shard."""
