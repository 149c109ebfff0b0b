"""Write an analysis as a folder: results.json, report.html, the tables and the figures."""

import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from duckrabbit.analysis.api import FORMAT_VERSION, Analysis
from duckrabbit.core.errors import UserError
from duckrabbit.core.interrupt import uninterrupted
from duckrabbit.core.io.csv_files import write_table
from duckrabbit.core.io.files import Paths, as_paths, new_folder
from duckrabbit.core.io.json_files import read_versioned_json, write_json
from duckrabbit.report.figures.canvas import Gallery
from duckrabbit.report.page import render
from duckrabbit.report.tables import sheets
from duckrabbit.report.thumbnails import Pictures

REPORT, RESULTS, TABLES, FIGURES = "report.html", "results.json", "tables", "figures"
_OURS = re.compile(rf"{TABLES}/\w+\.csv|{FIGURES}/[\w-]+\.(?:svg|pdf)")


def write_report(
    analysis: Analysis,
    out: str | Path,
    *,
    stimuli: Paths = (),
    overwrite: bool = False,
) -> Path:
    """Write the folder `out` and return the path of its report.

    Pictures come from the table's `image_file` column, or from `stimuli`: sets or any folders of
    images. With `overwrite`, an earlier report's files are replaced, and all else is left alone.
    """
    out = Path(out)
    pictures = Pictures(analysis.trials, as_paths(stimuli))
    if not require_report_folder(out, overwrite=overwrite):
        with new_folder(out) as folder:
            _write(analysis, pictures, folder)
        return out / REPORT
    with TemporaryDirectory(prefix=".partial-", dir=out) as scratch:
        written = _write(analysis, pictures, Path(scratch))
        with uninterrupted():
            # A figure of an earlier analysis must not pass for one of this.
            for name in _earlier_files(out):
                (out / name).unlink(missing_ok=True)
            for name in written:
                (out / name).parent.mkdir(exist_ok=True)
                Path(scratch, name).replace(out / name)
    return out / REPORT


def require_report_folder(out: Path, *, overwrite: bool) -> bool:
    """Refuse a place that is taken, unless asked to overwrite. Say whether it holds anything."""
    taken = out.exists() and (not out.is_dir() or any(out.iterdir()))
    if taken and not (overwrite and out.is_dir()):
        cure = ", or pass --overwrite" * out.is_dir()
        raise UserError(f"{out} already exists. Choose another name{cure}.")
    return taken


def _write(analysis: Analysis, pictures: Pictures, folder: Path) -> list[str]:
    tables = {f"{TABLES}/{name}.csv": table for name, table in sheets(analysis).items()}
    gallery = Gallery()
    (folder / REPORT).write_text(render(analysis, pictures, gallery, tables), encoding="utf-8")
    for name in (TABLES, FIGURES):
        (folder / name).mkdir()
    for name, table in tables.items():
        write_table(folder / name, table)
    for name, content in gallery.files.items():
        (folder / FIGURES / name).write_bytes(content)
    files = [*tables, *(f"{FIGURES}/{name}" for name in gallery.files)]
    write_json(folder / RESULTS, analysis.results | {"files": files})
    return [*files, REPORT, RESULTS]


def _earlier_files(out: Path) -> list[str]:
    with suppress(UserError, TypeError):
        listed = read_versioned_json(out / RESULTS, FORMAT_VERSION, cure="").get("files", [])
        return [name for name in listed if _OURS.fullmatch(name)]
    return []
