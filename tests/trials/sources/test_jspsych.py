import json

import pandas as pd
import pytest
from trial_files import read_text_as_trials, rows_of

import duckrabbit as dr

JSPSYCH = [
    {
        "trial_type": "html-keyboard-response",
        "stimulus": "<p>Welcome</p>",
        "response": " ",
        "rt": 90,
    },
    *[{"trial_type": "image-keyboard-response", "stimulus": "cross.png", "response": None}] * 3,
    {
        "trial_type": "image-button-response",
        "stimulus": "a.png",
        "response": 1,
        "rt": 700.5,
        "choices": ["dog", "cat"],
    },
    {
        "trial_type": "html-button-response",
        "stimulus": '<img src="b.png"><p>Which?</p>',
        "response": 1,
        "rt": 800,
        "choices": ["cat", "dog"],
    },
    {
        "trial_type": "image-button-response",
        "stimulus": "c.png",
        "response": None,
        "choices": ["cat", "dog"],
    },
]


@pytest.mark.parametrize("name", ["t.json", "t.csv", "jatos.txt"])
def test_jspsych_keeps_the_answers_and_names_the_buttons(tmp_path, name):
    screens = [
        {"trial_index": n, "subject_id": "007", **screen} for n, screen in enumerate(JSPSYCH)
    ]
    flat = pd.DataFrame(screens).assign(choices=[json.dumps(s.get("choices")) for s in screens])
    content = {
        "t.json": json.dumps(screens, indent=1),
        "t.csv": flat.to_csv(index=False),
        "jatos.txt": f"{json.dumps(screens[:5])}\n{json.dumps(screens[5:])}\n",
    }
    table = read_text_as_trials(tmp_path, content[name], name)
    assert rows_of(table, "rt_ms") == [
        ["007", "a.png", "cat", 700.5],
        ["007", "b.png", "dog", 800],
        ["007", "c.png", "", -1],
    ]
    assert sum("left out" in note for note in table.attrs["notes"]) == 2


def test_a_jspsych_answer_on_its_own_screen_goes_with_the_image_before_the_mask(tmp_path):
    screens = [("html", "Hello", " ")]
    for image, key in (("a.png", "f"), ("b.png", None), ("c.png", "j")):
        screens += [("image", image, None), ("image", "mask.png", None), ("html", "Which?", key)]
    flat = pd.DataFrame(screens, columns=["trial_type", "stimulus", "response"])
    table = read_text_as_trials(tmp_path, flat.to_csv(index_label="trial_index"))
    assert rows_of(table) == [["t", "a.png", "f"], ["t", "b.png", ""], ["t", "c.png", "j"]]


def test_a_jspsych_form_needs_its_field_named(tmp_path):
    screen = {
        "trial_type": "survey",
        "trial_index": 0,
        "file": "a.jpg",
        "response": {"label": "cat"},
    }
    with pytest.raises(dr.UserError, match=r'"response": "response\.label"'):
        read_text_as_trials(tmp_path, json.dumps([screen]), "p7.json")
    table = read_text_as_trials(
        tmp_path, json.dumps([screen]), "p7.json", columns={"response": "response.label"}
    )
    assert rows_of(table) == [["p7", "a.jpg", "cat"]]
