"""The built-in methods, one to a folder, and the registry that names them."""
