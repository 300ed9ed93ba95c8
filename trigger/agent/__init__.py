"""The agent as a program: its command line, credential, service and upgrades."""
