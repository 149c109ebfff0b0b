"""From a method's name to a finished stimulus set."""

import shutil
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from duckrabbit.core.errors import UserError, require_positive
from duckrabbit.core.interrupt import uninterrupted
from duckrabbit.core.parallel.cluster import Scheduler
from duckrabbit.core.parallel.resume import resumable
from duckrabbit.core.progress import Progress, silent
from duckrabbit.core.provenance import library_versions
from duckrabbit.models import load
from duckrabbit.models.base.device import choose_device, require_device_name
from duckrabbit.models.base.label_map import LabelMap
from duckrabbit.stimuli.stimulus_set import IMAGES, StimulusSet, open_set
from duckrabbit.synthesis.base.method import Method
from duckrabbit.synthesis.base.quota import Quota
from duckrabbit.synthesis.base.settings import Settings
from duckrabbit.synthesis.base.targets import Targets
from duckrabbit.synthesis.engine.load_inputs import AUTO
from duckrabbit.synthesis.engine.partial_set import deliver, require_place
from duckrabbit.synthesis.engine.request import Request
from duckrabbit.synthesis.engine.scheduler import Batch, proposals_for
from duckrabbit.synthesis.engine.verifier import Verifier
from duckrabbit.synthesis.methods.registry import method_class, resolve_settings

# Memory creeps up by some 10 kB a stimulus, and this keeps it under 2 GB.
MOST_STIMULI = 50_000


def synthesize(
    method: str,
    out: str | Path,
    *,
    models: load.Model | Sequence[load.Model] = (),
    count: int | None = None,
    targets: Targets | None = None,
    labels: str | Path | LabelMap | None = None,
    images: str | Path | None = None,
    prior: str | Path | None = AUTO,
    surrogate: load.Model | None = AUTO,
    settings: Settings | Mapping[str, Any] | None = None,
    resume: str | Path | None = None,
    device: str = "auto",
    cluster: Scheduler | None = None,
    threads: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> StimulusSet:
    """Make `count` accepted stimuli, spread evenly over `targets`, as a new set in `out`.

    `labels` is a label map for every model. `images` is a folder to start from; without a
    `count`, each image gets one try. `settings` are the method's own, such as `{"epsilon": 8}`.
    Digit models get the bundled `prior` and `surrogate` where the method takes them.

    The work is cut into shards, which run on `device` with `threads` cores each: here, or on the
    Dask `cluster` at that address. They are kept in `resume`, by default `OUT.resume`, from which
    the same call goes on after a kill. On Ctrl-C, what has been accepted is also written as a
    whole, smaller set. A target that cannot be filled is given up and shows in `info["targets"]`.
    """
    chosen, kind = resolve_settings(method, settings), method_class(method)
    _require_sizes(count, threads)
    require_device_name(device)
    if cluster is None:
        choose_device(device)
    elif not kind.in_shards:
        raise UserError(
            f"{method} works a generation at a time, which a cluster cannot share out. Leave out "
            "--cluster, and use --device, or run it on several machines with different seeds."
        )
    out, sources = Path(out), None if images is None else Path(images)
    folder = Path(resume or f"{out.resolve()}.resume")
    require_place(out, folder)
    threads = threads or (1 if kind.in_shards else torch.get_num_threads())
    given = load.as_list(models)
    request = Request(
        method, given, labels, sources, prior, surrogate, chosen, seed, device, threads
    )
    # With a cluster, this process only plans and verifies, and the device is the workers'.
    here = request if cluster is None else replace(request, device="cpu")
    worker = here.build(folder, _from_one_thread_each(progress))
    quotas, inputs = worker.plan(targets, count), request.inputs(worker)
    run = {"method": method, "seed": seed, "targets": [q.pair for q in quotas], **inputs}
    run |= chosen.stored(fixed_only=not kind.in_shards)
    if kind.in_shards:
        run |= {"count": sum(quota.wanted for quota in quotas), "threads": threads}
        run |= {"batch_size": worker.batch_size, "version": library_versions()["duckrabbit"]}
    with resumable(folder, run) as held:
        _fill(out, request, worker, quotas, proposals_for(quotas, worker, request, inputs, cluster))
        short = any(quota.accepted < quota.wanted for quota in quotas)
        held.keep = resume is not None or (short and not kind.in_shards)
    return open_set(out)


def _require_sizes(count: int | None, threads: int | None) -> None:
    for name, value in (("count", count), ("threads", threads)):
        if value is not None:
            require_positive(name, value)
    if count is not None and count > MOST_STIMULI:
        raise UserError(
            f"A set holds up to {MOST_STIMULI:,} stimuli, but count is {count:,}. "
            "Make several sets with different seeds; a study can show them all."
        )
    if threads is not None and threads > 256:
        raise UserError(f"threads is the cores that one shard uses, such as 4, but is {threads}.")


def _from_one_thread_each(progress: Progress) -> Progress:
    """Shards that run side by side report under the same names, and would make a bar jump."""
    owners: dict[str, int] = {}

    def report(task: str, done: int, total: int) -> None:
        if owners.setdefault(task, threading.get_ident()) == threading.get_ident():
            progress(task, done, total)

    return report


def _fill(
    out: Path,
    request: Request,
    method: Method[Any],
    quotas: Sequence[Quota],
    batches: Generator[Batch, None, None],
) -> None:
    job, interrupted, devices = method.job, False, set()
    most = sum(quota.wanted for quota in quotas)
    with ExitStack() as finishing, _scratch(job.resume / "set") as folder:
        verifier = Verifier(folder, request.method, method, most)
        try:
            job.progress(request.method, 0, most)
            with closing(batches):
                for attempts, proposals, device in batches:
                    with uninterrupted():
                        devices.add(device)
                        verifier.submit(proposals, attempts)
                    done = sum(quota.accepted if quota.open else quota.wanted for quota in quotas)
                    job.progress(request.method, done, most)
        except KeyboardInterrupt:
            # An earlier Ctrl-C may have left a set that this run has not yet caught up with.
            if not method.in_shards or len(verifier) <= len(list(out.glob(f"{IMAGES}/*.png"))):
                raise
            interrupted = True
        # Another Ctrl-C from here on would throw the finished images away.
        finishing.enter_context(uninterrupted())
        info = {
            "seed": job.seed,
            "settings": job.settings.stored(),
            "images": request.images and str(request.images),
            **method.info(),
            "one_try_each": quotas[0].one_try,
            "versions": load.versions_for(job.models),
            "devices": sorted(devices),
            "threads": request.threads,
            "interrupted": interrupted,
            "targets": [quota.summary() for quota in quotas],
        }
        verifier.finish(quotas, info)
        deliver(folder, out, job.resume, whole=not interrupted)
    if interrupted:
        raise KeyboardInterrupt(
            f"The {len(verifier)} stimuli accepted so far are in {out}, as a whole set. Give the "
            f"same command again to make the rest, or remove {job.resume} if these will do."
        )


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """The set is built anew from the shards each time, so what a kill left of it can go."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
