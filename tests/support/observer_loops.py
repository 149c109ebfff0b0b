"""Trial tables as plain dicts, for the naive loops that the statistics are tested against."""


def answers_by_observer(table, kind):
    """Return {observer: {stimulus: response}} for the observers of one kind."""
    rows = table[table["kind"] == kind]
    return {
        name: dict(zip(own["stimulus"], own["response"], strict=True))
        for name, own in rows.groupby("participant")
    }
