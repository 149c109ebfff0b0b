"""Objects that fool from any viewpoint: expectation over transformation (Athalye et al. 2018)."""
