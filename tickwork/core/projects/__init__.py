"""A project's grants, quotas and named locks, and what it may see."""
