"""Writing small trial files, and reading them back."""

import duckrabbit as dr

HEADER = "participant,stimulus,response,"


def read_text_as_trials(folder, content, name="t.csv", **reading):
    (folder / name).write_text(content, encoding="utf-8")
    return dr.read_trials(folder / name, reading=dr.Reading(**reading))


def save_csv(table, path):
    path.parent.mkdir(exist_ok=True)
    table.to_csv(path, index=False)
    return path


def rows_of(table, *columns):
    """Return the three required columns and further ones as lists, with -1 for NaN."""
    return table[["participant", "stimulus", "response", *columns]].fillna(-1).to_numpy().tolist()
