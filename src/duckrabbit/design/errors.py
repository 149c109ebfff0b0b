"""The exception for a mistake in a study's design."""


class DesignError(Exception):
    """A setting that cannot work.

    The code that catches it raises a `UserError`, with the study's file and condition in front.
    """
