"""The stimulus set and its folder format, and the conversion of images that enter a set."""
