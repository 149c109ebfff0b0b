"""From a participant's answers to their rows of the trial table, under the study's own rules."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import mean, median
from typing import Any

from duckrabbit.design.config.schema import Exclude
from duckrabbit.design.protocol.quality_flags import (
    Answer,
    Event,
    flags,
    focus_logs,
    setting_columns,
)
from duckrabbit.design.trial_lists.trial import Trial

__all__ = ["Answer", "exclusion_reason", "flags", "participant_rows"]


def participant_rows(
    participant: str,
    kind: str,
    trials: Sequence[Trial],
    answers: Mapping[int, Answer],
    rules: Exclude,
    *,
    events: Sequence[Event] = (),
    files: Mapping[str, str | Path] | None = None,
) -> list[dict[str, Any]]:
    """Return a row for each answered question.

    `answers` is keyed by trial number; whatever else an answer holds becomes a column. `files`
    gives the path of each item id.
    """
    person = {
        "excluded": exclusion_reason(trials, answers, rules),
        "flags": "; ".join(flags(trials, answers, events)),
        **setting_columns(events),
    }
    rows, logs = [], focus_logs(events)
    for trial in trials:
        if trial.number not in answers:
            continue
        image = image_of(trial)
        file = {"image_file": str(files[image])} if files and image in files else {}
        shared = {"participant": participant, "kind": kind, **trial_columns(trial), **file}
        shared |= {"focus_log": logs.get(trial.number, "")} if logs else {}
        rows += [shared | person | each for each in _by_question(trial, answers[trial.number])]
    return rows


def trial_columns(trial: Trial) -> dict[str, Any]:
    """Return the columns that are known before anybody answers."""
    optional = {"options": trial.options, "views": trial.views if len(trial.views) > 1 else ()}
    return {
        "stimulus": trial.stimulus,
        "trial": trial.number,
        **trial.columns,
        "practice": trial.practice,
        "catch": trial.catch,
        "repeat": trial.repeat,
        **({"prompt": trial.prompt} if trial.prompt else {}),
        **{name: json.dumps(ids, ensure_ascii=False) for name, ids in optional.items() if ids},
    }


def image_of(trial: Trial) -> str:
    """Return the item of `image_file`. A group has none, but the report looks beside this one."""
    return min(trial.options) if trial.kind == "best_worst" else trial.stimulus


def question_names(trial: Trial) -> list[str]:
    """Name the rows of a trial that has several; a trial with one row has no names."""
    if trial.kind == "best_worst":
        return ["best", "worst"]
    return [f"free_{number}" for number in range(1, trial.texts + 1)]


def exclusion_reason(trials: Sequence[Trial], answers: Mapping[int, Answer], rules: Exclude) -> str:
    """Return every rule that this participant breaks, or an empty text. Practice is not judged."""
    reasons = []
    answered = [(trial, answers[trial.number]) for trial in trials if trial.number in answers]
    # Somebody who has not come back for a later round has still finished the earlier one.
    begun = max((trial.columns.get("round", 1) for trial, _ in answered), default=1)
    due = sum(trial.columns.get("round", 1) <= begun for trial in trials)
    if rules.incomplete and len(answered) < due:
        reasons.append(f"incomplete: answered {len(answered)} of {due} trials")
    wrong = [given["response"] != t.columns["true_label"] for t, given in answered if t.catch]
    if rules.catch_errors_above is not None and sum(wrong) > rules.catch_errors_above:
        reasons.append(f"failed {sum(wrong)} of {len(wrong)} catch trials")
    times = [given["rt_ms"] for trial, given in answered if not trial.practice]
    limits = ((median, rules.median_rt_below_ms), (mean, rules.mean_rt_below_ms))
    for average, limit in limits:
        if limit is not None and times and (typical := average(times)) < limit:
            reasons.append(f"{average.__name__} response time {typical:g} ms, under {limit:g} ms")
    return "; ".join(reasons)


def _by_question(trial: Trial, answer: Answer) -> Iterator[dict[str, Any]]:
    logged = {name: value for name, value in answer.items() if name != "responses"}
    names = question_names(trial)
    if not names:
        yield logged
        return
    responses = answer.get("responses") or [answer["response"]] * len(names)
    for name, response in zip(names, responses, strict=True):
        yield logged | {"question": name, "response": response}
