"""Telling people of trouble: what is an alert, who is told, and how the message gets there."""
