"""What a monitor checks and repairs, and the metrics."""
