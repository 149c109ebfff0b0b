"""One look at the study, and whatever it calls for."""

import time
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from pathlib import Path

import sqlalchemy as sql

from duckrabbit.alignment.data.choices import Choices
from duckrabbit.collect.db import loop_files
from duckrabbit.core.errors import UserError
from duckrabbit.core.progress import Progress
from duckrabbit.design.conditions.items import Item
from duckrabbit.design.config.pair_rounds import Pairs
from duckrabbit.design.config.schema import FILE_NAME
from duckrabbit.design.protocol.to_table import exclusion_reason
from duckrabbit.design.study import Study
from duckrabbit.design.trial_lists import pair_rounds
from duckrabbit.design.trial_lists.sequence import plan_trials
from duckrabbit.loop import pairing
from duckrabbit.loop.models import Population, beside
from duckrabbit.loop.participants import Member, Members
from duckrabbit.loop.round_two import controversial_items
from duckrabbit.models.base.device import choose_device
from duckrabbit.trials.columns import SIMULATED

# The next batch is dealt while so many trials remain, so that the page never waits for it.
TRIALS_IN_HAND = 6
_RETRY_SECONDS, _SIMULATED_WAIT_MINUTES = 60, 0.25


def settings_of(study: Study) -> Pairs:
    if study.file.pairs is None:
        raise UserError(
            f"{study.folder / FILE_NAME} has no `pairs` section, so it has no second round. "
            "Start a study with `duckrabbit init bam-pairs`."
        )
    return study.file.pairs


class Worker:
    """Makes models and stimuli in `folder`, and `tell`s what it does."""

    def __init__(
        self,
        study: Study,
        engine: sql.Engine,
        folder: Path,
        *,
        device: str,
        tell: Callable[[str], None],
        progress: Progress,
    ) -> None:
        self._study, self._pairs, self._folder, self._tell = study, settings_of(study), folder, tell
        self._given = self._read_given()
        self.members = Members(study, engine)
        self.population = Population(
            study, self._pairs, folder / loop_files.MODELS, choose_device(device), progress
        )
        prior = self._pairs.prior
        self._options = {
            "prior": None if prior == "none" else beside(study, prior),
            "device": device,
        }
        self._plan = lru_cache(1024)(lambda slot: plan_trials(study, slot))
        self._answers: dict[str, Choices | None] = {}
        self._forgotten: set[str] = set()
        self._failed: dict[str, float] = {}

    def step(self, *, hurry: bool = False) -> bool:
        """Do what is due, and say whether anything was.

        In a `hurry`, whoever has finished round one is paired without waiting for more people or
        for the gap between the rounds.
        """
        everybody = self.members.everybody()
        for member in everybody:
            if member.withdrawn_at and member.id not in self._forgotten:
                # The server did so too, but this loop may have been writing at that moment.
                loop_files.delete_models_of(self._folder, member.id)
                self.population.forget_groups()
                self._forgotten.add(member.id)
        busy = self._feed(everybody)
        for kind in dict.fromkeys(member.kind for member in everybody):
            alike = [member for member in everybody if member.kind == kind]
            for pair in self._pairs_among(alike, hurry):
                busy |= self._second_round(*pair)
                self._feed(self.members.everybody())
        return busy

    def _feed(self, everybody: Sequence[Member]) -> bool:
        """Deal the next batch of round one to whoever is about to run out."""
        if not (size := self._pairs.batch):
            return False
        hungry = [
            member
            for member in everybody
            if member.unpaired and member.total - member.answered <= min(TRIALS_IN_HAND, size // 2)
            if member.total < len(self._plan(member.slot))
        ]
        for member in hungry:
            batch = pair_rounds.next_batch(self._plan(member.slot), member.total, size)
            record, count = self.members.record(member), sum(map(pair_rounds.is_open, batch))
            chosen = self.population.next_stimuli(member.kind, record, count)
            trials = pair_rounds.with_stimuli(self._study, member.slot, batch, chosen)
            self.members.deal_batch(member, trials)
        return bool(hungry)

    def _pairs_among(self, alike: Sequence[Member], hurry: bool) -> list[pairing.Pair]:
        pairs, kind = self._pairs, alike[0].kind
        usable = {m: answers for m in alike if (answers := self._round_one(m)) is not None}
        if pairs.one_sitting:
            ready, impatient = self._still_waiting(alike, usable)
        else:
            gap = 0 if hurry or kind == SIMULATED else pairs.gap_minutes
            ready = [m for m in usable if m.unpaired and m.minutes_since_completion >= gap]
            wanted = self._study.file.recruit.participants
            impatient = bool(wanted and len(usable) >= wanted)
        ready = [m for m in ready if self._failed.get(m.id, 0) < time.monotonic()]
        if self.population.wants(kind, len(usable)):
            self.population.refit(kind, list(usable.values()))
            self._tell(f"Fitted the group's model to {len(usable)} first rounds ({kind}).")
        if len(ready) < 2 or pairs.pairing == "arrival":
            return pairing.on_arrival(ready)
        if pairs.pairing == "given":
            # Nobody can list a rehearsal's ids beforehand.
            listed = pairing.as_given(ready, self._current_list())
            return listed or pairing.on_arrival(ready if kind == SIMULATED else [])
        if len(ready) < pairs.among and not (hurry or impatient):
            return []
        disagreement = self.population.disagreement(kind, [usable[member] for member in ready])
        return pairing.by_disagreement(ready, disagreement)

    def _round_one(self, member: Member) -> Choices | None:
        """Return the answers of somebody who has finished round one and is fit to be paired."""
        if member.withdrawn_at or member.excluded:
            return None
        if member.id not in self._answers:
            if member.answered < len(self._plan(member.slot)):
                return None
            record = self.members.record(member)
            first = record.trials[: len(self._plan(member.slot))]
            answers = self.population.choices(record)
            out = exclusion_reason(first, record.answers, self._study.file.exclude)
            enough = len(answers) >= self._pairs.min_trials
            self._answers[member.id] = answers if enough and not out else None
            if member.unpaired and self._answers[member.id] is None:
                self._tell(f"{member.id} is not paired: {out or f'only {len(answers)} answers'}.")
            elif member.unpaired:
                self._tell(f"{member.id} has finished round one.")
        return self._answers[member.id]

    def _still_waiting(
        self, alike: Sequence[Member], usable: Collection[Member]
    ) -> tuple[list[Member], bool]:
        """End the wait of those who cannot be paired. Return the rest, and if waiting is futile."""
        limit = self._pairs.wait_minutes
        coming = any(m.unpaired and m.answering for m in alike)
        waited = {m: self.members.idle_minutes(m) for m in usable if m.unpaired}
        if alike[0].kind == SIMULATED and not coming and len(waited) == 1:
            limit = min(limit, _SIMULATED_WAIT_MINUTES)
        for member in alike:
            unfit = member.id in self._answers and member not in usable
            if member.unpaired and (unfit or waited.get(member, 0) > limit):
                self.members.release(member)
                if waited.pop(member, None) is not None:
                    self._tell(f"{member.id} has found no partner in time, and finishes alone.")
        futile = not coming or max(waited.values(), default=0) > limit / 2
        return sorted(waited, key=lambda member: -waited[member]), futile

    def _second_round(self, first: Member, second: Member) -> bool:
        started, pair = time.monotonic(), (first, second)
        try:
            aimed = self._stimuli_for(first, second)
        except UserError as error:
            self._failed |= dict.fromkeys((first.id, second.id), time.monotonic() + _RETRY_SECONDS)
            self._tell(
                f"Round two of {first.id} and {second.id} failed, to be tried again: {error}"
            )
            return False
        lists = {
            member: pair_rounds.round_two(self._study, member.slot, member.total, partner.id, own)
            for member, partner, own in zip(pair, pair[::-1], aimed, strict=True)
        }
        if self.members.deal_round_two(lists, [each.item for each in aimed[0]]):
            controls = sum(each.control for each in aimed[0])
            short = self._pairs.stimuli + self._pairs.controls - len(aimed[0])
            self._tell(
                f"Round two is ready for {first.id} and {second.id}: {len(aimed[0]) - controls} "
                f"stimuli and {controls} controls, made in {time.monotonic() - started:.0f} s."
                + f" For {short} more, no image split the two models."
                * (short > 0)
            )
        return True

    def _stimuli_for(
        self, first: Member, second: Member
    ) -> list[list[pair_rounds.TargetedStimulus]]:
        """Return what each of the two is to see, and their target in each."""
        population, kind, name = self.population, first.kind, f"{first.id}+{second.id}"
        answers = [own for member in (first, second) if (own := self._answers[member.id])]
        fitted = population.fit(kind, answers)
        models = [
            population.write(kind, member.id, fitted[n], len(answers[n]))
            for n, member in enumerate((first, second))
        ]
        folder, pairs = self._folder / "pairs" / name, self._pairs
        steered, controls = self._make(models, pairs.stimuli, folder / "steered"), list[Item]()
        if not steered:
            raise UserError(
                f"No image passed. Check pairs.model and pairs.prior, and see {folder}."
            )
        if pairs.controls:
            strangers = [f"made-up-{first.slot}-{second.slot}-{side}" for side in "ab"]
            models = [population.write(kind, s, population.made_up(kind, s), 0) for s in strangers]
            controls = self._make(models, pairs.controls, folder / "control")
        return [pair_rounds.targeted_stimuli(place, steered, controls) for place in (0, 1)]

    def _make(self, models: Sequence[Path], count: int, folder: Path) -> list[Item]:
        return controversial_items(self._study, models, count, folder, **self._options)

    def _read_given(self) -> list[tuple[str, str]]:
        given = self._pairs.pairing == "given"
        return pairing.read_pairs(self._study.folder / self._pairs.file) if given else []

    def _current_list(self) -> list[tuple[str, str]]:
        """The file may be edited while the loop runs, and a slip there must not stop it."""
        try:
            self._given = self._read_given()
        except UserError as error:
            self._tell(f"{error} Meanwhile, the earlier list holds.")
        return self._given
