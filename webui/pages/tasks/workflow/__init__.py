"""The server's side of the workflow editor. Its page is the task form."""
