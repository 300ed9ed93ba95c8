"""What a run needs before it starts: its copy of a bundle, its environment and its `setup`."""
