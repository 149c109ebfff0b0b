"""A damaged file is read or refused with a message. No reader ends in a traceback."""

import io
import json
import shutil
from contextlib import chdir, suppress
from pathlib import Path

import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import duckrabbit as dr
from duckrabbit.models.base.label_map_file import read_label_map
from duckrabbit.stimuli.convert import convert_image

# Libraries warn about damaged files. For a user that is only a warning, so it is no failure.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
STORED = Path(__file__).parents[1] / "promises/stored/1"
TABLE = pd.DataFrame(
    {"participant": ["a", "b"], "stimulus": "s.png", "response": ["x", ""], "rt_ms": [512.5, 730]}
).assign(options='["x", "y"]', catch=False, trial=1)
INSERTIONS = st.binary(max_size=3) | st.sampled_from(
    [each.encode() for each in [*'"\n,;:[]{}\0', "-1", "1e999", "null", "\ufeff", "\n\n", "  "]]
)
# Each edit is a place, a number of bytes to cut there, and the bytes to insert.
EDITS = st.lists(st.tuples(st.integers(0, 9973), st.integers(0, 12), INSERTIONS), min_size=1)
VALUES = st.sampled_from([None, "", "x", -1, 0, 1.5, 10**6, True, [], [[]], {}, {"x": None}])


def bytes_written_by(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def image_bytes(kind):
    return bytes_written_by(
        lambda to: Image.radial_gradient("L").reduce(32).convert("RGB").save(to, kind)
    )


def read_image(path):
    assert convert_image(path, (3, 8, 8)).shape == (8, 8, 3)


def read_set(_path):
    stimuli = dr.open_set("set")
    stimuli.label_names()
    for model in stimuli.models:
        stimuli.scores(model)
    dr.check_study("study")


JSPSYCH = [
    {"trial_type": "image-button-response", "trial_index": n, "stimulus": f"{n}.png", "rt": 600}
    | {"response": 0, "choices": ["x", "y"]}
    for n in range(2)
]
FILES = {
    "a.csv": (dr.read_trials, TABLE.to_csv(index=False).encode()),
    "a.xlsx": (dr.read_trials, bytes_written_by(lambda to: TABLE.to_excel(to, index=False))),
    "a.parquet": (dr.read_trials, bytes_written_by(TABLE.to_parquet)),
    "jspsych.json": (dr.read_trials, json.dumps(JSPSYCH).encode()),
    "counts.csv": (dr.read_trials, b"cat,dog,owl\n3,1,0\n0,2,3\n"),
    "labels.yaml": (read_label_map, None),
    "study/study.yaml": (lambda _: dr.check_study("study"), None),
    "set/set.json": (read_set, None),
    "set/manifest.csv": (read_set, None),
    "classifier/model.json": (lambda _: dr.load_model("classifier"), None),
    "shrunk/group/model.json": (lambda _: dr.load_model("shrunk/group"), None),
    **{f"a.{kind}": (read_image, image_bytes(kind)) for kind in ("png", "jpeg", "tiff", "webp")},
}
DOCUMENTS = [name for name in FILES if name.endswith((".json", ".yaml"))]


@pytest.fixture
def intact(tmp_path, name):
    """Work in a copy of the stored examples, check that the file reads, and yield its content."""
    read, content = FILES[name]
    with chdir(shutil.copytree(STORED, tmp_path / "stored")):
        Path("study/study.sqlite").unlink()
        if content is not None:
            Path(name).write_bytes(content)
        read(Path(name))
        yield Path(name).read_bytes()


def read_or_refused(name, content):
    Path(name).write_bytes(content)
    with suppress(dr.UserError):
        FILES[name][0](Path(name))
    assert Path(name).read_bytes() == content


@pytest.mark.parametrize("name", FILES)
@given(edits=EDITS)
def test_bytes_cut_out_or_put_in(intact, name, edits):
    content = bytearray(intact)
    for place, cut, inserted in edits[:3]:
        start = place * 7919 % (len(content) + 1)
        content[start : start + cut] = inserted
    read_or_refused(name, bytes(content))


@pytest.mark.parametrize("name", DOCUMENTS)
@given(data=st.data())
def test_a_key_removed_or_given_another_kind_of_value(intact, name, data):
    parent = document = yaml.safe_load(intact)
    while True:
        keys = list(parent) if isinstance(parent, dict) else range(len(parent))
        inner = parent[key := data.draw(st.sampled_from(keys))]
        if not (inner and isinstance(inner, dict | list) and data.draw(st.booleans())):
            break
        parent = inner
    if data.draw(st.booleans()):
        parent[key] = data.draw(VALUES)
    else:
        del parent[key]
    read_or_refused(name, json.dumps(document).encode())
