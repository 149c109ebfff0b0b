"""The kinds of diffusion prior: our own small latent model, and pipelines of diffusers."""
