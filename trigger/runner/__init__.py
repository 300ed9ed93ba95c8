"""The process that owns a node's tasks. Standard library only."""
