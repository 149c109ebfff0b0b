"""Writing a new study: templates, catch and example images, foils, pre-studies and warnings."""
