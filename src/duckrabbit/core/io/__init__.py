"""Reading and writing files: atomic output, JSON, CSV and text."""
