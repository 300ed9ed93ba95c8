"""Charts, graphs and rows that several pages show."""
