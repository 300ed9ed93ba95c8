"""The events that start tasks. Each that is accepted has exactly one record."""
