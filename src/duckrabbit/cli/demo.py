"""`duckrabbit demo`."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from duckrabbit.cli.options import Seed
from duckrabbit.cli.summary import summarise
from duckrabbit.cli.terminal import command_line, progress_bars, say
from duckrabbit.core.memory import keep_freed_memory

SETS = {"boundary": ((), 135), "controversial": (("digits/vgg", "digits/mlp"), 45)}
# Each person's trials take two or three minutes, and each stimulus gets 24 simulated answers.
TRIALS, PARTICIPANTS = 45, 96
# The simulated observers. None of these models is used to make the stimuli.
OBSERVERS = ("digits/vit", "digits/cornet", "digits/lenet", "digits/logistic")
# The pair study is shortened, so that it takes two people about six minutes.
PAIR_TRIALS, PAIR_ROUND = 90, {"stimuli: 90": "stimuli: 45", "controls: 30": "controls: 15"}


def demo(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="A new folder.", show_default="duckrabbit-demo"),
    ] = None,
    seed: Seed = 0,
) -> None:
    """Make ambiguous digits, rehearse a study and a pair round on them, and write the reports."""
    from duckrabbit.core.io.files import new_folder

    folder = folder or _unused_folder()
    keep_freed_memory()
    try:
        with new_folder(folder) as scratch:
            _run(scratch, seed)
    except KeyboardInterrupt:
        raise KeyboardInterrupt("The demo has left nothing behind; run it again.") from None
    say(f"\nThe digits:\n  {folder / 'boundary' / 'sheet.png'}")
    say(f"The report, on simulated observers:\n  {folder / 'report' / 'report.html'}")
    say(f"Take the study yourself:\n  {command_line('serve', folder / 'study')}")
    pairs = folder / "pairs"
    say(f"The pair round, on simulated observers:\n  {pairs / 'rehearsal/report/report.html'}")
    say(
        "To try it with a friend, run these in two terminals. Then each of you opens "
        "http://THIS-COMPUTER:8000\nin a browser of your own, on the same network:\n"
        f"  {command_line('serve', pairs, '--host', '0.0.0.0')}\n  {command_line('loop', pairs)}"
    )


def _run(folder: Path, seed: int) -> None:
    import duckrabbit as dr

    say("1. Making digits that lie between two classes")
    with progress_bars() as progress:
        for method, (models, wanted) in SETS.items():
            dr.synthesize(
                method, folder / method, models=models, count=wanted, seed=seed, progress=progress
            )

    say("\n2. Rehearsing the study with simulated observers")
    sets = [folder / method for method in SETS]
    study = dr.init_study(
        "bam-labels", folder / "study", stimuli=sets, per_participant=TRIALS, seed=seed
    )
    with progress_bars() as progress:
        trials = dr.simulate(study, PARTICIPANTS, observers=OBSERVERS, seed=seed, progress=progress)
    dr.write_trials(trials, folder / "simulated.csv")

    say("\n3. Writing the report")
    analysis = dr.analyze(dr.read_trials(folder / "simulated.csv"))
    dr.write_report(analysis, folder / "report")
    summarise(analysis.results)

    say("\n4. Rehearsing the pair round: a model of each observer, and images that split them")
    pairs = dr.init_study(
        "bam-pairs",
        folder / "pairs",
        stimuli=folder / "boundary",
        per_participant=PAIR_TRIALS,
        one_sitting=True,
        seed=seed,
    )
    text = (pairs / "study.yaml").read_text(encoding="utf-8")
    for longer, shorter in PAIR_ROUND.items():
        text = text.replace(f"  {longer}", f"  {shorter}")
    (pairs / "study.yaml").write_text(text, encoding="utf-8")
    out = pairs / "rehearsal"
    summarise(dr.rehearse_loop(pairs, 4, out, observers=OBSERVERS, seed=seed, tell=say).results)


def _unused_folder() -> Path:
    """Return a folder name that is free. An earlier demo may hold somebody's own answers."""
    names = (Path("duckrabbit-demo" + (f"-{n}" if n > 1 else "")) for n in count(1))
    return next(name for name in names if not name.exists())
