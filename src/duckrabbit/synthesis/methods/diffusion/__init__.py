"""`boundary` and `controversial`: guided diffusion towards two classes (Wei et al. 2025)."""
