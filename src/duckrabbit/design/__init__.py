"""A study's design: its file, its conditions and tasks, and each participant's trial list."""
