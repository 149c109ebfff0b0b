"""Answering the trials of a pair study through its server."""

from duckrabbit.collect.db import participants


def answer_all(host, visitor, choice, *, attentive=True):
    """Give one digit to every trial that the visitor has so far, and return their session."""
    if visitor.id is None:
        visitor.consent()
    record = host.do(participants.read, visitor.id)
    for trial in record.trials[len(record.answers) :]:
        option = int(trial.columns["true_label"]) + (not attentive) if trial.catch else choice
        visitor.answer(trial.number, option).raise_for_status()
    return visitor.session()


def finish_round_one(host, coordinator, visitor, choice):
    """Answer batch after batch, as the coordinator adds them."""
    while len(host.do(participants.read, visitor.id).answers if visitor.id else ()) < 13:
        coordinator.step()
        session = answer_all(host, visitor, choice)
    return session
