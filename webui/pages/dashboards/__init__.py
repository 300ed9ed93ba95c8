"""The Overview, statistics, the forecast and the nodes."""
