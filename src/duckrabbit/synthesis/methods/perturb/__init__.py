"""Bounded perturbations (PGD), with the matched control of Elsayed et al. 2018."""
