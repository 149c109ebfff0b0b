"""Write an analysis as a folder: results.json, report.html, the tables and the figures."""

import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from duckrabbit.analysis.api import FORMAT_VERSION, Analysis
from duckrabbit.analysis.summary import Summary
from duckrabbit.core.arguments import as_flags
from duckrabbit.core.errors import UserError
from duckrabbit.core.interrupt import uninterrupted
from duckrabbit.core.io.csv_files import write_table
from duckrabbit.core.io.files import Paths, new_folder
from duckrabbit.core.io.json_files import read_versioned_json, write_json
from duckrabbit.core.io.temporary import output_path
from duckrabbit.report.figures.canvas import Gallery
from duckrabbit.report.page import render
from duckrabbit.report.tables import csv_tables
from duckrabbit.report.thumbnails import Pictures
from duckrabbit.stimuli.image_source import ImageSource, stimulus_folders

REPORT, RESULTS, TABLES, FIGURES = "report.html", "results.json", "tables", "figures"
_OUR_FILE_NAMES = re.compile(rf"{TABLES}/\w+\.csv|{FIGURES}/[\w-]+\.(?:svg|pdf)")


def write_report(
    analysis: Analysis,
    out: str | Path | None = None,
    *,
    stimuli: "Paths | ImageSource" = (),
    overwrite: bool = False,
) -> Path:
    """Write an analysis as a folder with report.html, results.json, `tables/` and `figures/`.

    Args:
        analysis: What `analyze` returned.
        out: The folder to write. If it is left out, the report goes to a temporary folder that is
            deleted when Python exits.
        stimuli: Where to find the pictures, if the table's column `image_file` does not say: a
            stimulus set, a folder of images, or a list of those. Images in memory serve too:
            `{stimulus id: image}`, or a batch, in which image 7 is the stimulus `7`.
        overwrite: Replace the files of an earlier report in `out`. Other files are left alone.

    Returns:
        The path of report.html.

    Example:
        >>> import duckrabbit as dr
        >>> import pandas as pd
        >>> trials = pd.DataFrame({"participant": "p1", "stimulus": ["a", "b"], "response": "duck"})
        >>> page = dr.write_report(dr.analyze(trials), "report")
        >>> sorted(path.name for path in page.parent.iterdir())
        ['figures', 'report.html', 'results.json', 'tables']
    """
    if not isinstance(analysis, Analysis):
        raise UserError(
            f"`analysis=` must be what analyze() returned, not a {type(analysis).__name__}."
        )
    out = output_path(out, "report")
    with stimulus_folders(stimuli) as folders:
        pictures = Pictures(analysis.trials, folders)
        if require_report_folder(out, overwrite=overwrite):
            _replace_report(analysis, pictures, out)
        else:
            with new_folder(out) as folder:
                _write_files(analysis, pictures, folder)
    return out / REPORT


def require_report_folder(out: Path, *, overwrite: bool) -> bool:
    """Refuse a path that is taken, unless asked to overwrite. Return whether it holds anything."""
    taken = out.exists() and (not out.is_dir() or any(out.iterdir()))
    if taken and not (overwrite and out.is_dir()):
        cure = ", or pass `overwrite=True`" if out.is_dir() else ""
        raise UserError(f"{out} already exists. Choose another name{cure}.")
    return taken


def _write_files(analysis: Analysis, pictures: Pictures, folder: Path) -> list[str]:
    """Write the report into an empty folder, and return the names of its files."""
    # Stored notes name the command's flags, whether the report came from Python or not.
    notes = [as_flags(note) for note in analysis.results["notes"]]
    summary, gallery = Summary(analysis.results | {"notes": notes}), Gallery()
    tables = {
        f"{TABLES}/{name}.csv": table
        for name, table in csv_tables(summary, analysis.tables).items()
    }
    page = render(analysis, summary, pictures, gallery, tables)
    (folder / REPORT).write_text(page, encoding="utf-8")
    for name in (TABLES, FIGURES):
        (folder / name).mkdir()
    for name, table in tables.items():
        write_table(folder / name, table)
    for name, content in gallery.files.items():
        (folder / FIGURES / name).write_bytes(content)
    files = [*tables, *(f"{FIGURES}/{name}" for name in gallery.files)]
    write_json(folder / RESULTS, summary.results | {"files": files})
    return [*files, REPORT, RESULTS]


def _replace_report(analysis: Analysis, pictures: Pictures, out: Path) -> None:
    """Write the new report aside, and only then move its files over those of the earlier one."""
    with TemporaryDirectory(prefix=".partial-", dir=out) as scratch:
        written = _write_files(analysis, pictures, Path(scratch))
        with uninterrupted():
            # A figure of the earlier analysis must not be mistaken for one of this analysis.
            for name in _earlier_files(out):
                (out / name).unlink(missing_ok=True)
            for name in written:
                (out / name).parent.mkdir(exist_ok=True)
                Path(scratch, name).replace(out / name)


def _earlier_files(out: Path) -> list[str]:
    """Return the tables and figures that an earlier results.json lists; none if it is not ours."""
    with suppress(UserError, TypeError):
        listed = read_versioned_json(out / RESULTS, FORMAT_VERSION, cure="").get("files", [])
        return [name for name in listed if _OUR_FILE_NAMES.fullmatch(name)]
    return []
