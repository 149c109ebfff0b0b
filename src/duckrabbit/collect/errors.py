"""The exception with which the server refuses a browser's request."""


class RequestError(Exception):
    """Becomes a reply with the HTTP `status`, and with `detail` as its explanation.

    Database work may raise this only before it has written anything. Several requests share one
    transaction (see db/group_commit.py), and that transaction is committed all the same.
    """

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status
