"""The role that notices dead nodes and work that nobody took up, and sums up what has ended."""
