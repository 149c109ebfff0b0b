"""The loop that runs any method: plan, propose, verify, keep."""
