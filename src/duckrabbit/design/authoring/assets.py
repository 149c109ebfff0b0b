"""The files that `init` puts beside a study: catch images, examples and stand-in choices."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from duckrabbit.core.errors import UserError
from duckrabbit.core.seeds import stream
from duckrabbit.datasets.sample import typical_digits
from duckrabbit.design.authoring.prestudy import CASES, STAND_IN, write_cases
from duckrabbit.design.authoring.wordnet_similarity import plain, synonyms
from duckrabbit.design.conditions.items import Item, vocabulary
from duckrabbit.design.conditions.stimulus_selection import grouped
from duckrabbit.stimuli.convert import convert_image, list_images
from duckrabbit.stimuli.images import Images, write_png

EXAMPLES_EACH, _EXAMPLE_SHAPE = 10, (3, 160, 160)


def write_catch_digits(folder: Path) -> None:
    _write_by_label(folder / "catch", typical_digits(2))


def write_catch_yes_no(folder: Path) -> None:
    """Clear digits call for yes, and the same ink in scattered pixels for no."""
    digits = [images[0] for images in typical_digits(1).values()]
    random = stream(0, "scattered digits")
    scattered = [random.permutation(digit.ravel()).reshape(digit.shape) for digit in digits]
    _write_by_label(folder / "catch", {"yes": digits, "no": scattered})


def write_example_digits(folder: Path) -> None:
    _write_by_label(folder / "examples", typical_digits(5))


def find_photographs(
    source: Path, labels: Sequence[str], names: Mapping[str, str]
) -> dict[str, list[Path]]:
    """Return each label's photographs, from sub-folders named by its id or by a name of it."""
    files = list_images(source)
    by_folder = {
        plain(PurePosixPath(group[0]).parent.name): [source / file for file in group]
        for group in grouped(files, lambda file: PurePosixPath(file).parent.name)
    }
    found = {}
    for label in labels:
        name = names.get(label, label)
        spellings = (plain(label), plain(name), *sorted(synonyms(label, name)))
        found[label] = next((by_folder[s] for s in spellings if s in by_folder), [])
    if lacking := [f"{names.get(label, label)} ({label})" for label in labels if not found[label]]:
        more = f" and {len(lacking) - 8} more" if len(lacking) > 8 else ""
        raise UserError(
            f"{source} has no folder of photographs for {', '.join(lacking[:8])}{more}. Give each "
            "label a sub-folder with its name or id, or leave out --examples."
        )
    return {label: paths[:EXAMPLES_EACH] for label, paths in found.items()}


def write_photographs(folder: Path, found: Mapping[str, Sequence[Path]]) -> None:
    """Copy them as small squares, which a page loads quickly."""
    squares = {
        label: [convert_image(path, _EXAMPLE_SHAPE) for path in paths]
        for label, paths in found.items()
    }
    _write_by_label(folder / "examples", squares)


def write_stand_in_cases(folder: Path, items: Sequence[Item]) -> None:
    """Until a pre-study has run, take each label's surest and least sure image by the model."""

    def sureness(item: Item) -> float:
        return float(item.facts.get("machine_p") or item.facts.get("p_a", 0))

    groups = [sorted(group, key=sureness) for group in grouped(items, lambda item: item.label)]
    groups = [group for group in groups if len(group) > 1] or groups
    names = vocabulary(items)
    rows = {
        case: [
            {"stimulus": g[end].id, "label": names.get(g[0].label, g[0].label), "source": STAND_IN}
            for g in groups
        ]
        for case, end in zip(CASES, (-1, 0), strict=True)
    }
    write_cases(folder, rows)


def _write_by_label(folder: Path, images: Mapping[str, Iterable[Images]]) -> None:
    for label, each in images.items():
        if PurePosixPath(label).name != label or label == ".." or "\\" in label:
            raise UserError(f"The label id '{label}' cannot name a folder. Leave out --examples.")
        (folder / label).mkdir(parents=True)
        for number, image in enumerate(each, 1):
            write_png(folder / label / f"{number}.png", image)
