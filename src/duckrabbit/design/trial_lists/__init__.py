"""Each participant's sequence of trials."""
