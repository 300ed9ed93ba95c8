"""What pages and routes show of tasks and runs. Nothing here changes anything."""
