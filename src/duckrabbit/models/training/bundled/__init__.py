"""The recipes of the digit models that ship with the package."""
