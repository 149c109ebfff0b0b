"""Who is left out, and why. Nobody is, unless a rule or the `excluded` column says so."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import pandas as pd

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.trials.columns import ANONYMOUS

_PERSON = ["kind", "participant"]


@dataclass(frozen=True, kw_only=True)
class Exclusions:
    """Rules that exclude a participant. Each field is the `analyze` option of the same name.

    min_trials: Fewer trials than this make a record incomplete. Catch and practice trials aside.
    min_median_rt: In milliseconds. Zhou & Firestone used 1,000.
    min_mean_rt: In milliseconds. Dujmović et al. used 500.
    max_catch_errors: The most catch trials that one may fail.
    exclude: Ids to leave out.
    """

    min_trials: int | None = None
    min_median_rt: float | None = None
    min_mean_rt: float | None = None
    max_catch_errors: int | None = None
    exclude: Sequence[str] = ()

    def __post_init__(self) -> None:
        for rule in fields(self):
            value = getattr(self, rule.name)
            if rule.name != "exclude" and value is not None and not 0 <= value < float("inf"):
                raise UserError(f"--{rule.name.replace('_', '-')} must be 0 or more, not {value}.")
        ids = [self.exclude] if isinstance(self.exclude, str) else self.exclude
        object.__setattr__(self, "exclude", tuple(map(str, ids)))


def participant_summary(trials: pd.DataFrame) -> pd.DataFrame:
    """Return what the rules look at, with a row for each kind and participant."""
    checked = trials["catch"] & (trials["true_label"] != "")
    return (
        trials[_PERSON]
        .assign(
            counted=trials["counted"],
            rt_ms=trials["rt_ms"].mask(trials["practice"]),
            checked=checked,
            failed=checked & (trials["response"] != trials["true_label"]),
        )
        .groupby(_PERSON)
        .agg(
            n_trials=("counted", "sum"),
            median_rt_ms=("rt_ms", "median"),
            mean_rt_ms=("rt_ms", "mean"),
            catch_trials=("checked", "sum"),
            catch_errors=("failed", "sum"),
        )
    )


def exclusion_reasons(trials: pd.DataFrame, rules: Exclusions) -> "pd.Series[str]":
    """Return, for each row, every reason for which its participant is excluded."""
    people = participant_summary(trials)
    _require_evidence(people, rules)
    reasons: dict[tuple[str, str], list[str]] = {key: [] for key in people.index}
    stated = trials.loc[trials["excluded"] != "", [*_PERSON, "excluded"]].drop_duplicates()
    for kind, participant, reason in sorted(stated.itertuples(index=False, name=None)):
        reasons[kind, participant].append(reason)
    for key, person in zip(people.index, people.to_dict("records"), strict=True):
        if rules.min_trials is not None and person["n_trials"] < rules.min_trials:
            reasons[key].append(f"incomplete: {person['n_trials']} of {rules.min_trials} trials")
        for average, least in (("median", rules.min_median_rt), ("mean", rules.min_mean_rt)):
            if least is not None and (time := person[f"{average}_rt_ms"]) < least:
                reasons[key].append(f"{average} response time {time:g} ms, under {least:g} ms")
        errors = person["catch_errors"]
        if rules.max_catch_errors is not None and errors > rules.max_catch_errors:
            reasons[key].append(f"failed {errors} of {person['catch_trials']} catch trials")
        if key[1] in rules.exclude:
            reasons[key].append("named for exclusion")
    texts = pd.array(["; ".join(each) for each in reasons.values()], dtype="str")
    return pd.Series(texts.take(trials.groupby(_PERSON).ngroup().to_numpy()), trials.index)


def _require_evidence(people: pd.DataFrame, rules: Exclusions) -> None:
    """A rule that has nothing to go on would exclude nobody, and seem to have been applied."""
    ids = set(people.index.get_level_values("participant"))
    for name in rules.exclude:
        if name not in ids:
            raise UserError(
                f"There is no participant '{name}' to exclude. {suggest(name, sorted(ids))}"
            )
    timed = rules.min_median_rt is not None or rules.min_mean_rt is not None
    if timed and people["mean_rt_ms"].isna().all():
        raise UserError("The table has no rt_ms to exclude by. Name it with --column rt_ms=NAME.")
    if rules.max_catch_errors is not None and not people["catch_trials"].any():
        raise UserError(
            "The table has no catch trials to exclude by. They need `catch` and `true_label`."
        )
    if rules.min_trials is not None and ids == {ANONYMOUS}:
        raise UserError("Counts do not say who gave which answer. Leave out --min-trials.")
