"""The study file, `study.yaml`: its schema, how it is read, and the page's texts."""
