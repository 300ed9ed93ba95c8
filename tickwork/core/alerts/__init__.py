"""Raising alerts, and the channels and silences that decide who gets them."""
