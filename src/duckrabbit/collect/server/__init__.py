"""The web server that participants' browsers talk to.

`serve.py` starts it, and `app.py` puts its routes together. An answer then passes through
`rate_limit.py`, `routes.py` and `responses.py`, and is committed by `db/group_commit.py`.
"""
