"""The failover process, which outlives a killed trigger and has its runs retried elsewhere."""
