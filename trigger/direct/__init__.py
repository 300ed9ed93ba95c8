"""A trigger's link: the gateway in the same process, Redis, and the planning of due times."""
