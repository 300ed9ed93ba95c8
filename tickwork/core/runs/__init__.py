"""Starting, steering and ending attempts."""
