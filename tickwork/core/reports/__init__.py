"""What is shown and explained. Nothing here changes a run."""
