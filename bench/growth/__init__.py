"""Large installations, each measured at one size and at ten times that size."""
