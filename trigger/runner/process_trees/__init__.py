"""Finding, watching and limiting all of an attempt's processes."""
