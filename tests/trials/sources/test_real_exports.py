"""Files that the tools themselves exported. The other tests here use files of our own making."""

import pytest

import duckrabbit as dr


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
