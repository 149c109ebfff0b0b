"""Confidence intervals and significance tests that the statistics share."""
