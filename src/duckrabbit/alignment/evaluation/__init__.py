"""Held-out results of the base, group and individual models."""
