"""The results as flat tables, for the CSV files and the report alike."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from duckrabbit.analysis.api import Analysis
from duckrabbit.analysis.measures.guidance_outcomes import OUTCOMES
from duckrabbit.report.estimates import Block, estimate_rows

Record = dict[str, Any]
_SAMPLES = {"": "after exclusion", "_before_exclusion": "everyone"}


def sheets(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """Return every table that has rows, by the name of its file."""
    results = analysis.results
    records: dict[str, list[Record]] = {
        name: [] for name in ("estimates", "models", "guidance", "comparisons")
    }
    for suffix, sample in _SAMPLES.items():
        sample = sample if results["excluded"] else "everyone"
        for name, block in results.get(f"conditions{suffix}", {}).items():
            where = {"condition": name, "kind": block["kind"], "sample": sample}
            records["estimates"] += [where | row for row in _estimates(block)]
            records["models"] += [where | _flat(row) for row in model_rows(block)]
            records["guidance"] += [where | row for row in _guidance(block)]
        tests = results.get(f"comparisons{suffix}", ())
        records["comparisons"] += [{"sample": sample} | _comparison(test) for test in tests]
    records["cells"] = [_flat(cell) for cell in results["cells"]]
    tables = {name: pd.DataFrame(rows) for name, rows in records.items()} | dict(analysis.tables)
    return {name: table for name, table in tables.items() if len(table)}


def model_rows(block: Block) -> list[Record]:
    """Return what a condition says of each model, in the order of the ranking."""
    rows = {row["model"]: dict(row) for row in block.get("model_ranking", ())}
    for measure in ("accuracy", "shape_bias"):
        for name, own in block.get(measure, {}).get("models", {}).items():
            rows.setdefault(name, {"model": name})[measure] = own
    kappa = block.get("error_consistency", {})
    for name, value in kappa.get("models", {}).items():
        rows.setdefault(name, {"model": name}).update(
            error_consistency={"mean": value, "ci": kappa["ci"]["models"][name]},
            error_consistency_minus_ceiling=kappa["minus_ceiling"][name],
        )
    return list(rows.values())


def guidance_groups(guidance: Block) -> list[tuple[str, Block]]:
    """Name the outcomes overall, by method and by guiding model."""
    groups = [("All stimuli", guidance)]
    for key, title in (("by_method", "Method"), ("by_guiding_model", "Model")):
        groups += [(f"{title}: {name}", own) for name, own in guidance[key].items()]
    return groups


def _estimates(block: Block) -> Iterator[Record]:
    for row in estimate_rows(block):
        yield {
            "measure": row.measure,
            "value": row.value,
            **_ends("ci", row.ci),
            "baseline": row.baseline,
        }


def _guidance(block: Block) -> Iterator[Record]:
    if guidance := block.get("guidance"):
        pairs = [(f"Targets: {' and '.join(own['targets'])}", own) for own in guidance["by_pair"]]
        for name, own in (*guidance_groups(guidance), *pairs):
            shares = {o: {"mean": own[o], "ci": own["ci"][o]} for o in OUTCOMES}
            yield _flat({"stimuli": name, "n_stimuli": own["n_stimuli"], **shares})


def _comparison(test: Block) -> Record:
    df = test["df"] if isinstance(test["df"], list) else [test["df"], None]
    dropped = "; ".join(f"{out['participant']} {out['reason']}" for out in test["dropped"])
    rest = {key: value for key, value in test.items() if key not in ("df", "means", "chance")}
    levels = " vs ".join(test.get("levels", ()))
    return _flat(rest | {"levels": levels, "df1": df[0], "df2": df[1], "dropped": dropped})


def _flat(record: Mapping[str, Any], prefix: str = "") -> Record:
    flat: Record = {}
    for key, value in record.items():
        name = prefix if key == "mean" and prefix else f"{prefix}_{key}".strip("_")
        if isinstance(value, Mapping):
            flat |= _flat(value, name)
        elif key == "ci" or key.endswith("_ci"):
            flat |= _ends(name, value)
        else:
            flat[name] = value
    return flat


def _ends(name: str, ends: Sequence[float] | None) -> Record:
    low, high = ends or (None, None)
    return {f"{name}_low": low, f"{name}_high": high}
