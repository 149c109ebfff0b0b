"""What the author of a statistic builds on: the base classes, and how numbers are written."""
