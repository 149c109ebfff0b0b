"""Static that a model classifies with high confidence (Dujmović et al. 2020, Experiment 4)."""
