"""Projects, with their grants and quotas."""
