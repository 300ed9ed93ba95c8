"""Statistics: `rolling` sums up what has ended, and `reports` reads those sums, never the runs."""
