"""Statistics of the user's own, passed to `analyze` or registered by another package.

Their code runs only during `analyze`. All that the report needs of them is stored in the results.
"""
