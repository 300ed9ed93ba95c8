"""The Django app that owns every table and every state change."""
