"""Fooling images by evolution: MAP-Elites (Nguyen et al. 2015)."""
