"""Find the image file of each stimulus, in a folder that need not be a stimulus set."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".webp", ".tif", ".tiff")


def find_images(folder: Path, stimuli: Iterable[str]) -> dict[str, str]:
    """Return the file of each stimulus that names exactly one image in or below `folder`.

    A stimulus names a file by its path or by its name, whatever the extension. A number also
    names the file that starts with it, so row 7 of a count matrix finds `00007_frog.jpg`.
    """
    # The files that go by each key: STEM, #NUMBER, or either of them after "FOLDER/".
    files: dict[str, list[str]] = defaultdict(list)
    for parent, _, names in os.walk(folder.resolve()):
        for name in names:
            if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                stem = name.rpartition(".")[0]
                keys = {stem, f"{Path(parent).name}/{stem}"}
                if number := re.match(r"0*([0-9]+)(?:[_ -]|$)", stem):
                    keys |= {f"#{number[1]}", f"{Path(parent).name}/#{number[1]}"}
                for key in keys:
                    files[key].append(f"{parent}{os.sep}{name}")
    found = {}
    for stimulus in stimuli:
        path = PurePosixPath(stimulus.replace("\\", "/"))
        stem = path.stem if path.suffix.lower() in _SUFFIXES else path.name
        parent = path.parent.name
        for key in (f"{parent}/{stem}", f"{parent}/#{stem}", stem, f"#{stem}"):
            if len(files.get(key, ())) == 1:
                found[stimulus] = files[key][0]
                break
    return found
