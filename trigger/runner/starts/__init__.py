"""From an order to a process: folders, scripts, variables and the spawner's calls."""
