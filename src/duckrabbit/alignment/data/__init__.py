"""From a trial table to the arrays that a model is fitted to."""
