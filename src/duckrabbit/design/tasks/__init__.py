"""The kinds of task that a study can set. Each kind is one module, listed in `registry.py`."""
