"""One driver for each system. Each has the methods of the workloads that it takes part in."""
