"""Television static that a model is sure of (Dujmović et al. 2020, Experiment 4)."""
