"""A DataFrame is read like the same table saved as CSV."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from helpers import answers

import duckrabbit as dr
from duckrabbit.core.arguments import as_flags

TABLE = pd.DataFrame(
    {
        "participant": ["007", "007", "NA", " Jose\u0301 "],
        "stimulus": [1, 2, 1, 2],
        "response": [3, None, 5, 3],
        "rt_ms": [812.1, np.nan, 1234.5, 640],
        "catch": [False, False, True, False],
        "session": pd.to_datetime(["2024-05-01", "2024-05-01", "2024-05-02", None]),
        "condition": [0.1, 0.1, 1, 1],
        "masked": [True, False, None, True],
        "options": [[3, 5]] * 4,
    }
)
SCALARS = TABLE.drop(columns="options")
FRAMES = {
    "plain": TABLE,
    "objects": TABLE.astype(object).assign(session=["a", pd.NA, pd.NaT, None]),
    "nullable": TABLE.convert_dtypes(),
    "arrow": TABLE.convert_dtypes(dtype_backend="pyarrow"),
    "categories": SCALARS.astype("category"),
    "float32": TABLE.astype(dict.fromkeys(["response", "rt_ms", "condition"], "float32")),
    "boolean answers": SCALARS.assign(response=[True, False, True, True]),
    "named index": TABLE.set_index("participant"),
    "two-level index": TABLE.set_index(["participant", "stimulus"]),
    "repeated index": TABLE.set_axis([7, 7, 3, 3]),
    "numbered columns": TABLE.rename(columns={"masked": 0}),
    "blank row": SCALARS.astype({"stimulus": "Int64"}).reindex([0, 1, 9, 2, 3]),
}


def read(*frames, **reading):
    return dr.read_trials(*frames, reading=dr.Reading(**reading))


def assert_same_as_file(frame, path, **reading):
    before = frame.copy()
    found, expected = read(frame, **reading), read(path, **reading)
    pd.testing.assert_frame_equal(found, expected)
    assert found.attrs["notes"] == [
        note.replace(str(path), "DataFrame") for note in expected.attrs["notes"]
    ]
    pd.testing.assert_frame_equal(frame, before)
    assert not frame.attrs
    return found


@pytest.mark.parametrize("name", FRAMES)
def test_any_types_and_index_give_what_the_csv_gives(tmp_path, name):
    frame = FRAMES[name]
    frame.to_csv(tmp_path / "t.csv", index=any(frame.index.names))
    table = assert_same_as_file(frame, tmp_path / "t.csv")
    assert table["participant"].tolist() == ["007", "007", "NA", "José"]
    assert table["condition"].tolist() == ["0.1", "0.1", "1", "1"]
    assert table["rt_ms"][0] == 812.1


def test_whole_floats_are_the_ids_and_labels_that_they_were_before_a_nan():
    frame = pd.DataFrame({"participant": [1.0, 2.0], "stimulus": 7.0, "response": [3.0, np.nan]})
    frame["options"] = [np.array([3, 5]), (np.int64(5), 3.0)]
    table = read(frame.set_index("participant", drop=False))
    assert table[list(frame)].to_numpy().tolist() == [
        ["1", "7", "3", '["3", "5"]'],
        ["2", "7", "", '["5", "3"]'],
    ]


OTHER_TOOLS = {
    "model-vs-human": (
        "subj,trial,rt,object_response,category,condition,imagename\n"
        "subject-01,1,0.75,cat,cat,0.10,0001_s01_cat1-dog2.png\n"
        "subject-01,2,NaN,na,dog,0.0,0002_s01_dog1-cat2.png\n"
        "net,1,NaN,cat,cat,NaN,0007_dnn_cat1-dog2.png\n"
    ),
    "jspsych": (
        "trial_type,trial_index,subject,stimulus,response,rt,choices\n"
        "survey,0,12,,,90,\n"
        'image-button-response,1,,a.png,1,700.5,"[""dog"",""cat""]"\n'
        'image-button-response,2,,b.png,null,null,"[""dog"",""cat""]"\n'
    ),
    "psychopy": (
        "picture,trials.thisN,key.keys,key.rt,participant\n"
        ",,,,4\na.png,0,['left'],[0.512],4\nb.png,1,None,,4\n"
    ),
    "gorilla": (
        "Event Index,Participant Private ID,Trial Number,Zone Type,Reaction Time,Response,pic\n"
        "1,90,1,response_button,812.5,cat,a.png\n2,90,2,timelimit_screen,500,,b.png\nEND OF FILE\n"
    ),
    "counts": "image,cat,dog\nx,2,1\ny,,3\n",
}


@pytest.mark.parametrize("tool", OTHER_TOOLS)
def test_another_tools_file_may_go_through_pandas_first(tmp_path, tool):
    (tmp_path / "t.csv").write_text(OTHER_TOOLS[tool])
    table = assert_same_as_file(pd.read_csv(io.StringIO(OTHER_TOOLS[tool])), tmp_path / "t.csv")
    assert len(table) > 1
    pd.testing.assert_frame_equal(again := read(table), table)
    assert again.attrs == table.attrs


def test_jspsych_records_keep_their_lists_and_forms():
    screen = {"trial_type": "survey", "trial_index": 0, "stimulus": "a.png"}
    frame = pd.DataFrame([screen | {"response": {"label": "cat"}, "options": ["cat", "dog"]}])
    with pytest.raises(dr.UserError, match=r'columns=\{"response": "response\.label"\}'):
        read(frame)
    table = read(frame, frame.copy(), columns={"response": "response.label"})
    assert table["participant"].tolist() == ["DataFrame 1", "DataFrame 2"]
    assert (table["response"][0], json.loads(table["options"][0])) == ("cat", ["cat", "dog"])
    assert "each DataFrame is taken as one person" in table.attrs["notes"][0]


@pytest.mark.parametrize("index", [[0, 1], [4, 9], ["x", "y"], pd.Index([*"xy"], name="stimulus")])
def test_the_index_of_counts_names_the_stimuli_and_numbers_are_labels(index):
    table = read(pd.DataFrame([[2, 0], [1, 1]], index, [3, 5]))
    first, second = map(str, index)
    expected = [[first, "3"], [first, "3"], [second, "3"], [second, "5"]]
    assert table[["stimulus", "response"]].to_numpy().tolist() == expected


def test_options_may_be_given_with_the_frames_own_types():
    frame = pd.DataFrame([[1, "a", 0, 2.0, True], [1, "b", 1, 2.0, False], [1, "c", 1, None, True]])
    columns = {"participant": 0, "stimulus": 1, "response": 2}
    table = read(frame, columns=columns, where={3: [2], 4: True}, recode={0: "cat"})
    assert table[["stimulus", "response"]].to_numpy().tolist() == [["a", "cat"]]


def test_frames_and_files_are_studies_by_the_same_rules(tmp_path):
    first, second = answers({"1": "a", "2": "a"}), answers({"1": "b", "2": "b"})
    second.to_csv(tmp_path / "saved.csv", index=False)
    table = read(first, tmp_path / "saved.csv", second, first)
    studies = {"DataFrame 1": 2, "saved": 2, "DataFrame 2": 2}
    assert table["study"].value_counts().to_dict() == studies
    assert as_flags(table.attrs["notes"][0]).endswith("--pool makes them one.")
    with pytest.raises(dr.UserError, match="'1' is in both DataFrame 1 and DataFrame 2"):
        read(first, second, pool=True)
    assert set(read(answers({"1": "a"}), answers({"2": "a"}))["study"]) == {""}


def test_one_person_in_two_studies_stays_one_when_the_table_is_read_again():
    table = read(*(answers({"1": "a", "2": n}) for n in "ab"), same_participants=True)
    assert read(table).attrs == table.attrs
    joined = read(table, answers({"1": "a", "2": "c"})).attrs
    assert not joined["same_participants"]
    assert "pass it again" in joined["notes"][-1]


def test_image_files_start_from_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = read(answers({"1": "a"}, image_file="images/a.png"))
    assert table["image_file"][0] == str(tmp_path / "images/a.png")


FAULTY = answers({"p": "abc"}).assign(rt_ms=[500, 600, -1])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (FAULTY[1:], "^DataFrame, row 2, column rt_ms: .* is negative"),
        (FAULTY.set_axis([*"xyz"]), r"row 2 \(counted from 0\), column rt_ms"),
        (FAULTY.rename(columns={"rt_ms": "rt"}), r'Pass `Reading\(rt_unit="s"\)`'),
        (FAULTY.rename(columns={"response": "key"}), r'`Reading\(columns=\{"response": "NAME"\}'),
        (FAULTY.rename(columns={"rt_ms": "response"}), "two columns named 'response'"),
        (FAULTY.set_axis([*FAULTY.columns[:3], None], axis=1), "column 4 has values but no name"),
        (pd.concat({"a": FAULTY}, axis=1), "2 levels of column names"),
        (pd.DataFrame({"pp": [1, 9], "key": [1, 8]}, [4, 7]), "no column named participant"),
        (pd.DataFrame(), "has no columns"),
        (pd.DataFrame(columns=["a"]), "has no rows"),
        ([FAULTY], r"not list. For several, write `read_trials\(\*tables\)`"),
        (FAULTY["response"], "not Series"),
    ],
)
def test_a_fault_is_named_in_the_frames_terms(given, message):
    with pytest.raises(dr.UserError, match=message):
        read(given)


def test_a_function_without_reading_options_says_where_they_go():
    twice = pd.concat([answers({"p": "a"})] * 2)
    with pytest.raises(dr.UserError, match=r'duplicates="first".*`read_trials\(trials, reading'):
        dr.analyze(twice)
    assert len(read(twice, duplicates="first")) == 1
