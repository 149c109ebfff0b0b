"""Signs of a program or of a poor setting. They are shown to the researcher and exclude nobody."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, median, pstdev
from typing import Any

from duckrabbit.design.trial_lists.trial import Trial

Answer = Mapping[str, Any]
"""The `response` and its `rt_ms`, and any further columns."""
Event = Mapping[str, Any]

# Patterns say little in fewer answers than this.
ENOUGH = 10
# Nobody chooses faster, and people's times vary by a quarter of their mean or more.
FASTEST_MS, STEADIEST = 250, 0.05
# A program that sends each screenshot to a model is slow on every trial; people are not.
AGENT_MS, AGENT_VARIATION = 4000, 0.15
MOST_ABSENCES = 2


def flags(
    trials: Sequence[Trial], answers: Mapping[int, Answer], events: Sequence[Event] = ()
) -> list[str]:
    """Return a short text for each signal."""
    answered = [(trial, answers[trial.number]) for trial in trials if trial.number in answers]
    given = [answer for _, answer in answered]
    return [*_of_a_program(given, events), *_of_a_pattern(answered), *_of_a_setting(given, events)]


def setting_columns(events: Sequence[Event]) -> dict[str, Any]:
    """Return the columns that describe a participant's screen, from the last event of each type."""
    last = {event["type"]: event for event in events}
    columns: dict[str, Any] = {}
    if device := last.get("device"):
        columns["browser"], columns["phone"] = device["browser"], device["phone"]
        columns["screen"] = f"{device['screen_width']}x{device['screen_height']}"
        columns["times_away"] = _changes(events, "blur")
    if calibration := last.get("calibration"):
        columns |= {key: calibration.get(key) for key in ("px_per_mm", "distance_mm")}
    return columns


def focus_logs(events: Sequence[Event]) -> dict[int, str]:
    """Return, by trial number, each change of focus or full screen with its time in seconds."""
    changes = defaultdict(list)
    for event in events:
        if event["type"] == "focus":
            changes[event["trial"]].append(f"{event['change']} {event['at_ms'] / 1000:.1f}")
    return {trial: "; ".join(each) for trial, each in changes.items()}


def _of_a_program(given: Sequence[Answer], events: Sequence[Event]) -> Iterator[str]:
    if any(event.get("automated") for event in events):
        yield "automated browser"
    if any(event.get("signal") == "hidden_control" for event in events):
        yield "used a hidden control"
    if any(answer.get("input") == "script" for answer in given):
        yield "scripted input"
    if any(answer.get("pasted") for answer in given):
        yield "pasted text"


def _of_a_pattern(answered: Sequence[tuple[Trial, Answer]]) -> Iterator[str]:
    made = [(t, answer) for t, answer in answered if answer["response"] and not t.practice]
    if len(made) < ENOUGH:
        return
    times = [answer["rt_ms"] for _, answer in made]
    typical, variation = median(times), pstdev(times) / max(fmean(times), 1)
    if typical < FASTEST_MS:
        yield "very fast answers"
    elif variation < (AGENT_VARIATION if typical > AGENT_MS else STEADIEST):
        yield "very even response times"
    places = [t.options.index(a["response"]) for t, a in made if a["response"] in t.options]
    if len(places) >= ENOUGH and len(set(places)) == 1:
        yield "always the same button"


def _of_a_setting(given: Sequence[Answer], events: Sequence[Event]) -> Iterator[str]:
    if (absences := _changes(events, "blur")) > MOST_ABSENCES:
        yield f"left the window {absences} times"
    if any(answer.get("fullscreen") is False for answer in given):
        yield "not in full screen"
    if len({answer["pixel_ratio"] for answer in given if "pixel_ratio" in answer}) > 1:
        yield "zoom or screen changed"
    late = [answer["late_frames"] > 0 for answer in given if "late_frames" in answer]
    if late and fmean(late) > 0.1:
        yield f"brief display ran late on {sum(late)} of {len(late)} trials"


def _changes(events: Sequence[Event], change: str) -> int:
    return sum(event.get("change") == change for event in events)
