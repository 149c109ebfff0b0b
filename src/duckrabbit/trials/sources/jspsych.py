"""jsPsych's CSV and JSON: a row for every screen, of which only some are answers."""

import json
import re

import pandas as pd

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.header_rows import column_key
from duckrabbit.trials.labels import each_distinct, tidy_label, tidy_options
from duckrabbit.trials.numbers import MISSING, to_numbers
from duckrabbit.trials.sources.sheet import IMAGE, Sheet

_OWN_RESPONSES = ("response", "button_pressed", "key_press")
_IMAGE_TAG = re.compile(r"""<img[^>]*\ssrc=["']?([^"'\s>]+)""", re.IGNORECASE)


def recognises(keys: set[str]) -> bool:
    return {"trial_type", "trial_index"} <= keys


def convert(sheet: Sheet) -> pd.DataFrame:
    participants = sheet.participants()
    if sheet.find("duckrabbit"):
        return _from_our_bundle(sheet).assign(participant=participants)
    # Version 6 names the response after its device.
    response = sheet.named("response", *_OWN_RESPONSES)
    if (
        response
        and sheet.find(response)
        and sheet.named("stimulus") == sheet.find("stimulus") is not None
    ):
        _join_response_screens(sheet, response)
    stimulus = sheet.stimuli("screens that show no stimulus")
    table = sheet.take(
        stimulus=stimulus,
        response=response or sheet.the_one("response", []),
        rt_ms=sheet.named("rt_ms", "rt"),
    )
    table["participant"] = participants
    table["stimulus"] = each_distinct(table["stimulus"], _image_of)
    _refuse_forms(sheet, table["response"])
    table["response"] = table["response"].mask(table["response"].str.lower().isin(MISSING), "")
    if "trial" not in table:
        table["trial"] = to_numbers(sheet.column("trial_index"), sheet.origin) + 1
    if column_key(response) in _OWN_RESPONSES:
        table = _with_button_labels(sheet, table)
    return sheet.with_times(_without_fixations(sheet, table), "ms")


def _from_our_bundle(sheet: Sheet) -> pd.DataFrame:
    """The bundle that `export` writes marks its answers, and names their fields as we do."""
    sheet.cells = sheet.cells[each_distinct(sheet.column("duckrabbit"), tidy_label) == "1"]
    table = sheet.take()
    parts = [name for name in sheet.cells if _is_factor(sheet.cells[name], table)]
    factors = sheet.cells[parts].drop(columns=table.columns, errors="ignore")
    return sheet.with_times(table.join(factors), "ms", trusted=True)


def _is_factor(cells: "pd.Series[str]", table: pd.DataFrame) -> bool:
    if "condition" not in table:
        return False
    pairs = set(zip(table["condition"], cells, strict=True))
    return all(level in condition.split(" / ") for condition, level in pairs if condition)


def _join_response_screens(sheet: Sheet, response: str) -> None:
    """After a brief display and a mask, the answer comes on a screen of its own, with no image."""
    shown = sheet.column("stimulus")
    images, answered = shown.str.contains(IMAGE), ~sheet.column(response).str.lower().isin(MISSING)
    if not images.any() or (images & answered).any() or not answered.any():
        return
    screen = sheet.column("trial_type") + shown
    asks = screen == screen[answered].mode().iloc[0]
    trial = asks.shift(fill_value=False).cumsum()
    # Of the images since the last question, the fixation and the mask are those that recur most.
    uses = shown[images].map(shown[images].value_counts())
    rarest = uses.groupby(trial[images]).idxmin()
    stimulus = trial.map(pd.Series(shown[rarest].to_numpy(), rarest.index)).where(asks).fillna("")
    sheet.cells = sheet.cells.assign(**{str(shown.name): stimulus.astype("str")})
    sheet.origin.note("no image took a response, so each answer goes with the image before it.")


def _image_of(stimulus: str) -> str:
    images = _IMAGE_TAG.findall(stimulus)
    return str(images[0]) if len(images) == 1 else stimulus


def _refuse_forms(sheet: Sheet, responses: "pd.Series[str]") -> None:
    forms = responses[responses.str.startswith('{"')]
    if len(forms):
        column = sheet.origin.columns["response"]
        fields = re.findall(r'"([^"]+)"\s*:', forms.iloc[0]) or ["FIELD"]
        raise UserError(
            f"{sheet.path}, row {forms.index[0]}, column {column}: the response is a form with "
            f"the fields {', '.join(fields[:12])}. Name the one that holds the answer, as in "
            f"--column response={column}.{fields[0]}"
        )


def _with_button_labels(sheet: Sheet, table: pd.DataFrame) -> pd.DataFrame:
    """A button plugin stores which button was pressed, counted from 0, rather than its label."""
    buttons = sheet.column("trial_type").str.contains("button")
    if not buttons.any():
        return table
    listed = sheet.named("options", "choices")
    given = json.dumps(sheet.reading.options)
    offers = sheet.column(listed) if listed else pd.Series(given, table.index, "str")
    offers = each_distinct(offers, lambda text: tidy_options(text) or "").where(buttons, "")
    if (offers == "").all():
        sheet.origin.note(
            "responses are the positions of buttons, counted from 0. If the buttons never moved, "
            "--options names them in order."
        )
        return table
    responses = []
    for offer, pressed in zip(offers, each_distinct(table["response"], tidy_label), strict=True):
        labels = json.loads(offer or "[]")
        by_position = {str(place): label for place, label in enumerate(labels)}
        responses.append(
            by_position.get(pressed, None if labels and pressed.isdecimal() else pressed)
        )
    rule = "is no button's position. Give every button's label, in order."
    named = pd.Series(responses, table.index, "str")
    sheet.origin.refuse(table["response"], named.isna(), rule)
    sheet.origin.note("each button's position is replaced by its label.")
    return table.assign(response=named, options=offers)


def _without_fixations(sheet: Sheet, table: pd.DataFrame) -> pd.DataFrame:
    """A fixation or a mask comes again and again, and is never answered."""
    missed = table["response"] == ""
    showings = missed.groupby([table["participant"], table["stimulus"]]).transform("size")
    passive = missed.groupby(table["stimulus"]).transform("all") & (showings > 2)
    sheet.origin.note("left out, as screens that recur and are never answered.", passive.sum())
    sheet.origin.note(
        "a stimulus got no response, and counts as a missed trial. If none was asked for, leave "
        "such screens out with --where.",
        (missed & ~passive).sum(),
    )
    return table[~passive]
