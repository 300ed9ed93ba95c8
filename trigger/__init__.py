"""The role that plans due times, claims runs and hands them to its runner."""
