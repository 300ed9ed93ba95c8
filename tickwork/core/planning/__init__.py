"""From due times and requests to runs in the queue."""
