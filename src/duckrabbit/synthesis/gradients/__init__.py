"""Copies of a model for a search, which needs gradients of the pixels and never of the weights."""
