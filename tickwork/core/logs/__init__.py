"""What runs print: storing, following and searching it."""
