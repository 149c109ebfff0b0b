"""The interfaces that all models share: classifiers, priors, ensembles and label maps."""
