"""The chaos run: a real cluster under load and seeded faults, judged by its tasks' own evidence."""
