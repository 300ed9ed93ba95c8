"""Who may be an agent, and what an operator can do with one."""
