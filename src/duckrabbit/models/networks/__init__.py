"""Small network architectures that can be trained on a laptop."""
