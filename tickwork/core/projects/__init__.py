"""A project's grants and quotas, and what it may see."""
