"""A few changed pixels: the Jacobian-based saliency map attack (Papernot et al. 2016)."""
