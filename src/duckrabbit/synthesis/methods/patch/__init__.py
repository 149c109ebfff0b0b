"""Localised and visible adversarial noise, LaVAN (Karmon et al. 2018)."""
