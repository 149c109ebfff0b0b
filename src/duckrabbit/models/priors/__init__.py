"""Diffusion priors from the diffusers library."""
