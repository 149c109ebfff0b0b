"""Statistics that describe the answers themselves: which were given, and how they varied."""
