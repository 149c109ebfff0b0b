"""Classifiers and diffusion priors: their interfaces, and how they are loaded and trained."""
