import numpy as np
import pandas as pd
import pytest
from helpers import answers

import duckrabbit as dr

HEADER = "participant,stimulus,response,"


def read(tmp_path, text, **reading):
    (tmp_path / "t.csv").write_text(text)
    return dr.read_trials(tmp_path / "t.csv", reading=dr.Reading(**reading))


def test_ids_stay_themselves_and_labels_are_tidied(tmp_path):
    table = read(
        tmp_path,
        "Participant;stimulus;response;RT ms;Catch;options\n"
        '007;NA;3.0;812,5;FALSE;"[3, 5]"\n'
        '7;x;CAT;;TRUE;"[""cat"", ""dog""]"\n',
    )
    assert table["participant"].tolist() == ["007", "7"]
    assert table["stimulus"].tolist() == ["NA", "x"]
    assert table["response"].tolist() == ["3", "cat"]
    assert table["catch"].tolist() == [False, True]
    assert table["rt_ms"][0] == 812.5
    assert table["kind"].tolist() == ["human", "human"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kind\np,s,1,robot\n", "row 2, column kind: 'robot'"),
        ("catch\np,s,1,no\n\np,t,1,perhaps\n", "row 4, column catch"),
        ("rt_ms\np,s,1,fast\n", "column rt_ms: 'fast' is not a number"),
        ('rt_ms\np,s,1,"1,234"\n', "column rt_ms"),
        ("options\np,s,1,1|2\n", "column options"),
        ('options\np,s,9,"[1,2]"\n', "column response: '9' is not among"),
        ("trial\np,s,1,1\np,s,2,1\n", "row 3.*already"),
        ("rt_ms\np,s,1,900\np,s,1,900\n", 'row 3.*duplicates="first"'),
        ("rt\np,s,1,\np,t,1,900\n", "t.csv, row 3, column rt: '900' could be seconds or"),
        ("rt_ms\np,s,1,0.81\np,t,1,1.2\n", "row 2, column rt_ms: '0.81'.* look like seconds"),
        ("rt_ms\np,s,1,500\np,t,1,-1\n", "row 3, column rt_ms.*negative"),
        ("trial\n1.54E+12,s,1,1\n", "rounded"),
        ("trial\np,s,1,1\ntrial,stimulus,response,participant\n", "row 3: the header comes again"),
        ("trial\n,s,1,1\n", "column participant: the cell is empty"),
        ("format_version\np,s,1,2\n", "newer format"),
    ],
)
def test_a_doubtful_cell_is_named(tmp_path, text, message):
    with pytest.raises(dr.UserError, match=message):
        read(tmp_path, HEADER + text)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234", "812,5"], [1.234, 812.5]),
        (["1.234,5", "1.234", "812,5"], [1234.5, 1234, 812.5]),
        (["1,234", "812"], [1234, 812]),
        (["1.234", "812"], [1234, 812]),
        (["640.125", "812"], [640.125, 812]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1 234,5", "NA", "1e3"], [1234.5, np.nan, 1000]),
    ],
)
def test_the_rest_of_a_column_shows_what_a_comma_means(tmp_path, cells, numbers):
    rows = "".join(f'p,s{n},1,"{cell}"\n' for n, cell in enumerate(cells))
    np.testing.assert_equal(read(tmp_path, f"{HEADER}rt_ms\n{rows}")["rt_ms"].tolist(), numbers)


def test_an_option_settles_what_was_doubtful_and_a_note_says_so(tmp_path):
    text = "subj,img,key,rt,task\np,s,1,0.5,main\np,s,1,0.5,main\np,t,2,9,warm-up\n"
    with pytest.raises(dr.UserError, match=r'Its columns are: subj, img.*"participant": "NAME"'):
        read(tmp_path, text)
    told = {
        "columns": {"participant": "Subj", "stimulus": "img", "response": "key"},
        "rt_unit": "s",
    }
    told |= {"where": {"task": "MAIN"}, "options": [1, 2]}
    first, kept = (read(tmp_path, text, duplicates=rule, **told) for rule in ("first", "keep"))
    assert (first["rt_ms"].tolist(), kept["repeat"].tolist()) == ([500], [False, True])
    assert [note.split(", ", 1)[1] for note in first.attrs["notes"]] == [
        "1 row: left out, as task is not MAIN.",
        "1 row: left out, as duplicates of earlier trials.",
    ]
    assert dr.analyze(kept).results["conditions"]["all"]["n_trials"] == 2
    with pytest.raises(dr.UserError, match="row 2, column key: '1' is not among"):
        read(tmp_path, text, **told | {"options": ["a", "b"]})


def test_what_r_writes_for_an_empty_cell_never_agrees_with_itself(tmp_path):
    table = read(tmp_path, f"{HEADER}machine_label\nNA,NA,NA,NA\nNA,b,Cat,cat\nNA,c,cat,cat\n")
    assert table[["participant", "response", "machine_label"]].to_numpy().tolist() == [
        ["NA", "", ""],
        ["NA", "cat", "cat"],
        ["NA", "cat", "cat"],
    ]
    assert "NA counts as a missed trial" in table.attrs["notes"][0]
    offered = read(tmp_path, f'{HEADER}options\np,s,NA,"[""NA"", ""EU""]"\n')
    assert offered["response"].tolist() == ["NA"]


def save(table, path):
    path.parent.mkdir(exist_ok=True)
    table.to_csv(path, index=False)
    return path


def test_files_of_many_people_are_studies_unless_pooled_or_in_one_folder(tmp_path):
    first = save(answers({"1": "a", "2": "a"}), tmp_path / "d/exp1.csv")
    second = save(answers({"3": "b", "4": "b"}), tmp_path / "d/exp5.csv")
    model = save(answers({"net": "a"}, kind="model"), tmp_path / "d/net.csv")

    def agreement(*paths, **reading):
        results = dr.analyze(
            dr.read_trials(*paths, reading=dr.Reading(**reading)), machine="net"
        ).results
        return {
            name: (b["n_participants"], b["agreement"]["mean"])
            for name, b in results["conditions"].items()
        }

    apart = {"exp1": (2, 1), "exp5": (2, 0)}
    assert agreement(first, second, model, first) == apart
    assert agreement(first, second, model, pool=True) == agreement(tmp_path) == {"all": (4, 0.5)}
    save(answers({"1": "b", "2": "b"}), second)
    assert agreement(tmp_path / "d") == apart
    with pytest.raises(dr.UserError, match="'1' is in both"):
        agreement(tmp_path / "d", pool=True)
    assert agreement(tmp_path / "d", pool=True, same_participants=True) == {"all": (2, 0.5)}


def test_ids_that_come_back_are_merged_only_across_rounds_and_never_silently(tmp_path):
    for column, studies in (("session", {"a", "b"}), ("round", {""})):
        files = [
            save(answers({"1": "a", "2": "b"}, **{column: n}), tmp_path / f"{n}.csv") for n in "ab"
        ]
        table = dr.read_trials(*files)
        assert set(table["study"]) == studies
        assert ("taken as one person" in table.attrs["notes"][0]) == (column == "round")
    both = pd.concat([answers({"1": "a"}, study=name) for name in "xy"])
    with pytest.raises(dr.UserError, match=r"pool=True\)` would join"):
        dr.read_trials(save(both, tmp_path / "c.csv"), reading=dr.Reading(pool=True))


def test_what_a_folder_holds_but_is_not_read_is_named(tmp_path):
    save(answers({"1": "a"}), tmp_path / "a.csv")
    save(answers({"2": "a"}), tmp_path / "later/b.csv")
    (tmp_path / "c.xls").write_bytes(b"old")
    (note,) = dr.read_trials(tmp_path).attrs["notes"]
    assert ("b.csv" in note, "c.xls" in note) == (True, True)


def test_keys_other_encodings_and_columns_that_only_share_our_names(tmp_path):
    text = (
        '"participant" "stimulus" "response" "kind" "machineLabel"\n"p" "s" "F" "fooling" "кот"\n'
    )
    (tmp_path / "t.csv").write_bytes(text.encode("cp1251"))
    with pytest.raises(dr.UserError, match='"my_kind": "kind"'):
        dr.read_trials(tmp_path / "t.csv")
    reading = dr.Reading(columns={"my_kind": "kind"}, recode={"f": "кот"}, encoding="cp1251")
    row = dr.read_trials(tmp_path / "t.csv", reading=reading).iloc[0]
    assert row[["kind", "my_kind", "response", "machine_label"]].tolist() == [
        "human",
        "fooling",
        "кот",
        "кот",
    ]


def test_one_id_in_two_files_is_not_merged(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"{HEADER}kind\np1,{name},1,human\n")
    with pytest.raises(dr.UserError, match="'p1' is in both"):
        dr.read_trials(tmp_path)


def test_image_files_move_with_the_table(tmp_path):
    row = {"participant": "p", "stimulus": "s", "response": "1"}
    table = pd.DataFrame([row | {"image_file": str(tmp_path / "old/set/s.png")}])
    dr.write_trials(table, tmp_path / "old/data/t.csv")
    assert str(tmp_path) not in (tmp_path / "old/data/t.csv").read_text()
    (tmp_path / "old").rename(tmp_path / "new")
    found = dr.read_trials(tmp_path / "new/data")["image_file"][0]
    assert (tmp_path / found).resolve() == tmp_path / "new/set/s.png"


def test_a_newcomer_is_led_to_the_main_result(run, tmp_path):
    with pd.ExcelWriter(tmp_path / "pilot.xlsx") as book:
        pd.DataFrame({"Collected in May": []}).to_excel(book, sheet_name="Notes", index=False)
        theirs = {"who": [1, 1, 2, 2], "image": [*"abab"], "said": [*"xyxx"], "cnn": "x"}
        pd.DataFrame(theirs).to_excel(book, sheet_name="Data", index=False)
    start = "analyze pilot.xlsx --out report --overwrite --column participant=who"
    start = f"{start} --column stimulus=image --column response=said".split()
    assert "--column machine_label=NAME" in (first := run(*start).output)
    assert "--options" in first
    assert "Did you mean 'machine_label'?" in run(*start, "--column", "machine=cnn").output
    done = run(*start, "--column", "machine_label=cnn", "--options", "x,y").output
    assert ("75.0%" in done, "--options" in done) == (True, False)
    with pytest.raises(dr.UserError, match="read_trials"):
        dr.analyze("pilot.xlsx")
