"""Other tools' files. The fixtures are our own; the last test reads real exports."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import block_of

import duckrabbit as dr


def read(tmp_path, content, name="t.csv", **reading):
    (tmp_path / name).write_text(content, encoding="utf-8")
    return dr.read_trials(tmp_path / name, reading=dr.Reading(**reading))


def rows(table, *columns):
    return table[["participant", "stimulus", "response", *columns]].fillna(-1).to_numpy().tolist()


def test_model_vs_human_names_an_imagenet_stimulus_within_its_condition(tmp_path):
    table = read(
        tmp_path,
        "subj,Session,trial,rt,object_response,category,condition,imagename\n"
        "subject-01,1,1,0.75,cat,cat,0.10,0001_nse_s01_0.10_cat_10_n02123045_71.png\n"
        "subject-01,1,2,NaN,na,dog,0.0,0002_nse_s01_0.0_dog_10_n02099601_71.png\n"
        "net,1,1,NaN,cat,cat,0.1,0007_nse_dnn_0.1_cat_00_n02123045_71.png\n",
    )
    assert rows(table, "kind", "condition", "rt_ms") == [
        ["subject-01", "n02123045_71.png", "cat", "human", "0.1", 750],
        ["subject-01", "n02099601_71.png", "", "human", "0", -1],
        ["net", "n02123045_71.png", "cat", "model", "0.1", -1],
    ]
    assert len(json.loads(table["options"][0])) == 16


def test_varimnist_finds_one_image_under_both_of_its_paths(tmp_path):
    table = read(
        tmp_path,
        "subject_id,stimulus,stimulus_id,response,is_train\n"
        "1,dataset_PNG/uncertainty/7.png,0,3.0,True\n"
        "2,round2_dataset/dataset_PNG/uncertainty/7.png,0,5,False\n",
    )
    assert set(table["image_file"]) == {str(tmp_path / "dataset_PNG/uncertainty/7.png")}
    block = block_of(table)
    assert (block["n_stimuli"], block["chance"], block["entropy"]["mean"]) == (1, 0.1, 1)


@pytest.mark.parametrize(
    ("content", "stimuli", "labels"),
    [
        ("2,1,0\n0,0,3\n", "01", "012"),
        ("2.0e+00,1.0e+00,0.0e+00\n0,0,3\n", "01", "012"),
        (",0,1,2\n0,2,1,0\n1,0,0,3\n", "01", "012"),
        ("a,b,c\n2,1,0\n0,0,3\n", "01", "abc"),
        ("image;a;b;c;true_label\nx;2;1;;a\ny;0;0;3;c\n", "xy", "abc"),
    ],
)
def test_counts_become_answers_of_nobody_in_particular(tmp_path, content, stimuli, labels):
    table = read(tmp_path, content)
    expected = (
        [(stimuli[0], labels[0])] * 2 + [(stimuli[0], labels[1])] + [(stimuli[1], labels[2])] * 3
    )
    assert list(zip(table["stimulus"], table["response"], strict=True)) == expected
    block = block_of(table)
    assert (block["n_participants"], block["pairwise"]["human_human"]) == (
        None,
        pytest.approx(4 / 6),
    )


def test_shares_and_numbered_trials_are_not_taken_for_counts(tmp_path):
    np.save(tmp_path / "p.npy", [[1, 0], [0.5, 0.5]])
    with pytest.raises(dr.UserError, match=r"row 2, column 0: '0\.5' is not a count"):
        dr.read_trials(tmp_path / "p.npy")
    for text in ("id,img,key\n1,1,3\n1,2,4\n", "pp,img,answer\n1,1,3\n2,1,3\n"):
        with pytest.raises(dr.UserError, match='"participant": "NAME"'):
            read(tmp_path, text)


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
    table = read(tmp_path, content[name], name)
    assert rows(table, "rt_ms") == [
        ["007", "a.png", "cat", 700.5],
        ["007", "b.png", "dog", 800],
        ["007", "c.png", "", -1],
    ]
    assert sum("left out" in note for note in table.attrs["notes"]) == 2


def test_a_total_among_counts_is_refused(tmp_path):
    with pytest.raises(dr.UserError, match="row 4 is the total"):
        read(tmp_path, "image,a,b\nx,2,1\ny,0,3\nTotal,2,4\n")
    with pytest.raises(dr.UserError, match="column n is the total"):
        read(tmp_path, "image,a,b,n\nx,2,1,3\ny,0,3,3\n")


def test_an_aborted_session_is_named_and_the_others_are_read(tmp_path):
    (tmp_path / "empty.csv").write_bytes(b"")
    (tmp_path / "quit.csv").write_text("consent.keys,participant,psychopyVersion\ny,2,2024\n")
    read(tmp_path, "picture,key.keys,participant,psychopyVersion\na.png,left,1,2024\n")
    table = dr.read_trials(tmp_path)
    assert rows(table) == [["1", "a.png", "left"]]
    assert all(name in table.attrs["notes"][-1] for name in ("empty.csv", "quit.csv"))
    with pytest.raises(dr.UserError, match="which column holds the stimulus"):
        dr.read_trials(tmp_path / "quit.csv")


def test_a_jspsych_answer_on_its_own_screen_goes_with_the_image_before_the_mask(tmp_path):
    screens = [("html", "Hello", " ")]
    for image, key in (("a.png", "f"), ("b.png", None), ("c.png", "j")):
        screens += [("image", image, None), ("image", "mask.png", None), ("html", "Which?", key)]
    flat = pd.DataFrame(screens, columns=["trial_type", "stimulus", "response"])
    table = read(tmp_path, flat.to_csv(index_label="trial_index"))
    assert rows(table) == [["t", "a.png", "f"], ["t", "b.png", ""], ["t", "c.png", "j"]]


def test_a_psychopy_practice_loop_is_no_run_of_missed_trials(tmp_path):
    text = "image,warm.thisN,main.thisN,try.keys,key.keys\na.png,0,,f,\nb.png,,0,,j\nc.png,,1,,\n"
    table = read(tmp_path, text, columns={"response": "key.keys"})
    assert rows(table) == [["t", "b.png", "j"], ["t", "c.png", ""]]


def test_numbers_as_the_labels_of_counts_need_saying(tmp_path):
    assert "first row is read as counts" in read(tmp_path, "3,5\n9,2\n4,8\n").attrs["notes"][0]
    assert len(read(tmp_path, "3,5\n9,2\n4,8\n", options=[3, 5])) == 23


def test_a_jspsych_form_needs_its_field_named(tmp_path):
    screen = {
        "trial_type": "survey",
        "trial_index": 0,
        "file": "a.jpg",
        "response": {"label": "cat"},
    }
    with pytest.raises(dr.UserError, match=r'"response": "response\.label"'):
        read(tmp_path, json.dumps([screen]), "p7.json")
    table = read(tmp_path, json.dumps([screen]), "p7.json", columns={"response": "response.label"})
    assert rows(table) == [["p7", "a.jpg", "cat"]]


def test_psychopy_times_are_seconds_and_none_is_a_missed_trial(tmp_path):
    text = (
        "picture,level,trials.thisN,start.keys,key.keys,key.rt,participant,\n"
        ",,,space,,,01,\n"
        "img/a.png,low,0,,['left'],[0.512],01,\n"
        "img/b.png,high,1,,None,,01,\n"
    )
    table = read(tmp_path, text, keep=["level"])
    assert rows(table, "rt_ms", "level") == [
        ["01", "img/a.png", "left", 512, "low"],
        ["01", "img/b.png", "", -1, "high"],
    ]
    with pytest.raises(dr.UserError, match=r"row 3, column key\.keys.*several responses"):
        read(tmp_path, text.replace("['left']", "\"['left', 'up']\""))
    with pytest.raises(dr.UserError, match=r'"response": "NAME".*start\.keys, key\.keys'):
        read(tmp_path, text.replace("0,,", "0,y,"))


@pytest.mark.parametrize(
    ("kind", "limit", "answer"),
    [
        ("Zone Type", "timelimit_screen", "response_button_text"),
        ("Response Type", "timedOut", "response"),
    ],
)
def test_gorilla_misses_a_trial_only_where_no_screen_got_a_response(tmp_path, kind, limit, answer):
    table = read(
        tmp_path,
        f"Event Index,Participant Private ID,Trial Number,{kind},Reaction Time,Response,pic\n"
        "1,90,BEGIN TASK,,,,\n"
        f"2,90,1,{limit},500,,a.png\n3,90,1,{answer},812.5,cat,a.png\n"
        f"4,90,2,{limit},500,,b.png\n5,90,2,{limit},3000,,b.png\n"
        "END OF FILE\n",
    )
    assert rows(table, "rt_ms") == [["90", "a.png", "cat", 812.5], ["90", "b.png", "", -1]]


@pytest.mark.parametrize(
    ("file", "columns", "people", "trials"),
    [
        ("exports/gorilla_task.csv", {}, 2, 30),
        ("exports/jspsych-image-button-response.json", {}, 1, 8),
        (
            "exports/jspsych_pavlovia_one_participant.csv",
            {"response": "response.classSelect"},
            1,
            27,
        ),
        (
            "exports/psychopy_pavlovia.csv",
            {"stimulus": "dirs", "response": "syllable_catch.keys"},
            1,
            12,
        ),
        ("cifar10h/counts.npy", {}, 1, 511_000),
    ],
)
def test_real_exports(public_data, file, columns, people, trials):
    table = dr.read_trials(public_data / file, reading=dr.Reading(columns=columns))
    assert (table["participant"].nunique(), len(table)) == (people, trials)
