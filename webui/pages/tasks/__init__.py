"""Listing, showing, editing and starting tasks."""
