"""Writing a new study: templates, their assets, foils, pre-studies and warnings."""
