"""Working with a stimulus set that exists: import, score, select and verify."""
