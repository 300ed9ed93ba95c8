"""The settings of alerts and their delivery."""
