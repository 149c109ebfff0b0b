"""Recruiting and paying through Prolific's API. Each public function here is a `prolific` command.

They need the environment variable PROLIFIC_API_TOKEN and the study's database. Each is safe to
repeat: it does only what has not been done yet. Inside this package, money is counted in cents, as
in Prolific's API. Public functions take and return whole currency units, such as 1.50.
"""
