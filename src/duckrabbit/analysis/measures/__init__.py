"""The statistics, one to a file."""
