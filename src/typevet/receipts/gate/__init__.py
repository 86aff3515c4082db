"""The gate: whether a new receipt is worse than a base one."""
