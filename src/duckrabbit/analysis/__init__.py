"""Statistics of a trial table, each with its 95% interval and with what guessing would score.

Start reading at `api.py`. It prepares the table (`data`), computes every statistic (`measures`) in
each condition, and compares the conditions (`comparisons`).
"""
