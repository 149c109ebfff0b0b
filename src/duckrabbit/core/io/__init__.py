"""Reading and writing files: atomic and temporary output, JSON, tables and text."""
