"""How a stimulus set shows itself in Jupyter.

The HTML has a bounded size however large the set is, and no style rule that could reach the rest
of the page. All text is escaped, since a set may come from anywhere.
"""

import base64
import io
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from duckrabbit.core.io.temporary import is_temporary
from duckrabbit.stimuli.contact_sheet import PREVIEW, draw_sheet
from duckrabbit.stimuli.stimulus_set import StimulusSet

_MAX_ROWS, _MAX_COLUMNS, _MAX_LISTED, _MAX_CHARACTERS = 5, 12, 5, 80
# Long, and of no use to a reader.
_HIDDEN_COLUMNS = ["file", "sha256"]
_TEMPORARY = (
    "This set is temporary, and will be deleted when Python exits. "
    "Keep it with <code>.save(folder)</code>."
)


def set_as_html(stimuli: StimulusSet) -> str:
    """Return what made the set, how full it is, a contact sheet, and the manifest's first rows."""
    count = f"{len(stimuli):,} {'stimulus' if len(stimuli) == 1 else 'stimuli'}"
    lines = [f"<strong>Stimulus set: {count}</strong>"]
    lines += map(escape, [_describe_origin(stimuli), *_describe_fullness(stimuli)])
    if is_temporary(stimuli.folder):
        lines.append(_TEMPORARY)
    else:
        lines.append(f"In <code>{escape(str(stimuli.folder))}</code>")
    parts = [f"<p>{'<br>'.join(lines)}</p>"]
    if len(stimuli):
        parts += [_sheet_as_html(stimuli), _manifest_as_html(stimuli)]
    # These classes keep Jupyter from typesetting a label with two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _describe_origin(stimuli: StimulusSet) -> str:
    info = stimuli.info
    seed = f" with seed {info['seed']}" if "seed" in info else ""
    scored = f"Scored by {_list_some(stimuli.models)}." if stimuli.models else "Not scored yet."
    return f"Made by {_shorten(info.get('method', 'an unknown method'))}{seed}. {scored}"


def _describe_fullness(stimuli: StimulusSet) -> Iterator[str]:
    """Yield sentences on what was asked for and is missing, and on what was left out later."""
    info = stimuli.info
    if targets := info.get("targets"):
        wanted, accepted, attempts = (
            sum(target[key] for target in targets) for key in ("wanted", "accepted", "attempts")
        )
        yield f"Accepted: {accepted:,} of {wanted:,} wanted. Attempts: {attempts:,}."
        names = stimuli.label_names()
        if short := [_describe_target(t, names) for t in targets if t["accepted"] < t["wanted"]]:
            yield f"Not filled: {_list_some(short)}."
    if info.get("interrupted"):
        yield "The run was interrupted."
    if duplicates := info.get("duplicates"):
        yield f"Left out, as copies of earlier images: {_list_some(list(duplicates))}."
    if selections := info.get("selections"):
        before = next(iter(selections[0]["left_after"].values()))
        *_, after = selections[-1]["left_after"].values()
        yield f"Selected: {after:,} of {before:,}."


def _describe_target(target: dict[str, Any], names: dict[str, str]) -> str:
    labels = [
        names.get(label, label) for label in (target["target_a"], target["target_b"]) if label
    ]
    return f"{' or '.join(labels) or 'any class'} ({target['accepted']} of {target['wanted']})"


def _sheet_as_html(stimuli: StimulusSet) -> str:
    try:
        sheet = draw_sheet(stimuli, PREVIEW)
    except OSError:
        return "<p>The images cannot be read. <code>verify_set</code> says what is wrong.</p>"
    sheet.save(png := io.BytesIO(), format="PNG")
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    # The sheet scrolls at full size, since smoothing or shrinking would blur the stimuli.
    style = "image-rendering: pixelated; max-width: none"
    return _scrolling(f'<img src="{source}" alt="Contact sheet of the stimuli" style="{style}">')


def _manifest_as_html(stimuli: StimulusSet) -> str:
    rows = stimuli.manifest.head(_MAX_ROWS).drop(columns=_HIDDEN_COLUMNS, errors="ignore")
    rows = rows.astype(object).fillna("").map(_shorten)
    rows = rows.loc[:, (rows != "").any()].iloc[:, :_MAX_COLUMNS].rename(columns=_shorten)
    caption = (
        f"<p><code>.manifest</code>: {len(rows)} of {len(stimuli):,} rows, and {rows.shape[1]} of "
        f"{stimuli.manifest.shape[1]} columns</p>"
    )
    return caption + _scrolling(rows.to_html(index=False, border=0, escape=True))


def _scrolling(content: str) -> str:
    return f'<div style="overflow-x: auto">{content}</div>'


def _list_some(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MAX_LISTED:,} more" if len(items) > _MAX_LISTED else ""
    return ", ".join(map(_shorten, items[:_MAX_LISTED])) + more


def _shorten(value: object) -> str:
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return text if len(text) <= _MAX_CHARACTERS else text[: _MAX_CHARACTERS - 1] + "…"
