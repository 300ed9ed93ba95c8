"""What the roles share: capacity, notifications, wake-ups, Redis and the shard."""
