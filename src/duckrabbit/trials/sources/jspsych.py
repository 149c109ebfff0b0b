"""jsPsych's CSV and JSON. Each screen is a row, and only some screens are answers."""

import json
import re

import pandas as pd

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.header_rows import column_key
from duckrabbit.trials.diagnostics import quote_option
from duckrabbit.trials.labels import map_distinct, normalise_label, normalise_options
from duckrabbit.trials.numbers import MISSING, to_numbers
from duckrabbit.trials.sources.raw_table import IMAGE_SUFFIX, RawTable

# jsPsych 6 uses the last two.
_RESPONSE_COLUMNS = ("response", "button_pressed", "key_press")
_IMAGE_TAG = re.compile(r"""<img[^>]*\ssrc=["']?([^"'\s>]+)""", re.IGNORECASE)


def recognises(keys: set[str]) -> bool:
    return {"trial_type", "trial_index"} <= keys


def convert(raw: RawTable) -> pd.DataFrame:
    """Keep the screens that show a stimulus and ask for a response."""
    participants = raw.participant_ids()
    if raw.find("duckrabbit"):
        return _convert_own_bundle(raw).assign(participant=participants)
    response = raw.name_of("response", *_RESPONSE_COLUMNS)
    uses_jspsych_stimulus = raw.name_of("stimulus") == raw.find("stimulus") is not None
    if response and raw.find(response) and uses_jspsych_stimulus:
        _join_response_screens(raw, response)
    stimulus = raw.keep_stimulus_rows("screens that show no stimulus")
    table = raw.take_columns(
        stimulus=stimulus,
        response=response or raw.choose_column("response", []),
        rt_ms=raw.name_of("rt_ms", "rt"),
    )
    table["participant"] = participants
    table["stimulus"] = map_distinct(table["stimulus"], _image_in_html)
    _refuse_forms(raw, table["response"])
    table["response"] = table["response"].mask(table["response"].str.lower().isin(MISSING), "")
    if "trial" not in table:
        table["trial"] = to_numbers(raw.column("trial_index"), raw.origin) + 1
    if column_key(response) in _RESPONSE_COLUMNS:
        table = _with_button_labels(raw, table)
    return raw.with_rt_in_ms(_without_fixations(raw, table), "ms")


def _convert_own_bundle(raw: RawTable) -> pd.DataFrame:
    """Read data from a bundle that `export` wrote. It marks its answers and uses standard names."""
    raw.cells = raw.cells[map_distinct(raw.column("duckrabbit"), normalise_label) == "1"]
    table = raw.take_columns()
    factor_names = [name for name in raw.cells if _is_factor(raw.cells[name], table)]
    factors = raw.cells[factor_names].drop(columns=table.columns, errors="ignore")
    return raw.with_rt_in_ms(table.join(factors), "ms", trusted=True)


def _is_factor(cells: "pd.Series[str]", table: pd.DataFrame) -> bool:
    """Say whether each of a column's values is one of the levels in that row's condition."""
    if "condition" not in table:
        return False
    pairs = set(zip(table["condition"], cells, strict=True))
    return all(level in condition.split(" / ") for condition, level in pairs if condition)


def _join_response_screens(raw: RawTable, response: str) -> None:
    """If no image took a response, give each response screen the stimulus that came before it.

    After a brief display and a mask, the answer is given on a screen of its own, with no image.
    """
    shown = raw.column("stimulus")
    is_image = shown.str.contains(IMAGE_SUFFIX)
    answered = ~raw.column(response).str.lower().isin(MISSING)
    if not is_image.any() or (is_image & answered).any() or not answered.any():
        return
    # The question is the screen that is answered most often, and each one ends a trial.
    screen = raw.column("trial_type") + shown
    is_question = screen == screen[answered].mode().iloc[0]
    trial = is_question.shift(fill_value=False).cumsum()
    # A trial's stimulus is its rarest image, since the fixation cross and the mask recur.
    n_showings = shown[is_image].map(shown[is_image].value_counts())
    rarest_row = n_showings.groupby(trial[is_image]).idxmin()
    stimulus_of_trial = pd.Series(shown[rarest_row].to_numpy(), rarest_row.index)
    stimulus = trial.map(stimulus_of_trial).where(is_question).fillna("")
    raw.cells = raw.cells.assign(**{str(shown.name): stimulus.astype("str")})
    raw.origin.note("no image took a response, so each answer goes with the image before it.")


def _image_in_html(stimulus: str) -> str:
    """Return the file of the only <img> tag in the text, or else the text itself."""
    images = _IMAGE_TAG.findall(stimulus)
    return str(images[0]) if len(images) == 1 else stimulus


def _refuse_forms(raw: RawTable, responses: "pd.Series[str]") -> None:
    """Refuse responses that are JSON objects, as survey plugins write, until a field is named."""
    forms = responses[responses.str.startswith('{"')]
    if len(forms):
        column = raw.origin.columns["response"]
        fields = re.findall(r'"([^"]+)"\s*:', forms.iloc[0]) or ["FIELD"]
        option = quote_option("columns", "response", f"{column}.{fields[0]}")
        raise UserError(
            f"{raw.origin.name}, {raw.origin.row(forms.index[0])}, column {column}: the response "
            f"is a form with the fields {', '.join(fields[:12])}. Name the one that holds the "
            f"answer, as in {option}"
        )


def _with_button_labels(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    """Replace each button's position, which is what jsPsych stores (from 0), by its label."""
    buttons = raw.column("trial_type").str.contains("button")
    if not buttons.any():
        return table
    listed = raw.name_of("options", "choices")
    given = json.dumps(raw.reading.options)
    options = raw.column(listed) if listed else pd.Series(given, table.index, "str")
    options = map_distinct(options, lambda text: normalise_options(text) or "").where(buttons, "")
    if (options == "").all():
        raw.origin.note(
            "responses are the positions of buttons, counted from 0. If the buttons never moved, "
            "`Reading.options` names them in order."
        )
        return table
    responses = []
    positions = map_distinct(table["response"], normalise_label)
    for offered, pressed in zip(options, positions, strict=True):
        labels = json.loads(offered or "[]")
        by_position = {str(index): label for index, label in enumerate(labels)}
        responses.append(
            by_position.get(pressed, None if labels and pressed.isdecimal() else pressed)
        )
    rule = "is no button's position. Give every button's label, in order."
    named = pd.Series(responses, table.index, "str")
    raw.origin.refuse(table["response"], named.isna(), rule)
    raw.origin.note("each button's position is replaced by its label.")
    return table.assign(response=named, options=options)


def _without_fixations(raw: RawTable, table: pd.DataFrame) -> pd.DataFrame:
    """Leave out fixation crosses and masks: images that recur and that nobody ever answers."""
    missed = table["response"] == ""
    showings = missed.groupby([table["participant"], table["stimulus"]]).transform("size")
    passive = missed.groupby(table["stimulus"]).transform("all") & (showings > 2)
    raw.origin.note("left out, as screens that recur and are never answered.", passive.sum())
    raw.origin.note(
        "a stimulus got no response, and counts as a missed trial. If none was asked for, leave "
        "such screens out with `Reading.where`.",
        (missed & ~passive).sum(),
    )
    return table[~passive]
