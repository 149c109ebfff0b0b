"""All that passes between the server and the page.

The page learns no stimulus id, label id, file name, condition or right answer. It fetches images
by their place in `Trial.images`, and answers with the place of an option.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from duckrabbit.design.protocol.messages import Answer, Event
from duckrabbit.design.study import Study
from duckrabbit.design.trial_lists.trial import Trial

EXAMPLE = "example/"
_EVENT: TypeAdapter[Any] = TypeAdapter(Event)
_CHOICES = {"best_worst": 2, "free_labels": 0}


def study_payload(study: Study) -> dict[str, Any]:
    """Return what anybody may see before consenting: the texts and the display settings."""
    file = study.file
    return {
        "title": file.title,
        "consent": file.pages.consent,
        "instructions": file.pages.instructions,
        "words": file.words.for_page(),
        "screen": file.screen.model_dump(),
        "parts": [
            {
                "question": condition.question,
                "worst_question": condition.task.worst_question,
                "instructions": condition.instructions,
                "show_names": condition.task.show_names,
                **condition.trials.model_dump(exclude={"per_participant", "repeats"}),
            }
            for condition in study.conditions
        ],
    }


def debrief_payload(study: Study) -> dict[str, Any]:
    """Return the texts that may explain the study, and so wait for the last answer."""
    return {"text": study.file.pages.end, "debrief": study.file.pages.debrief}


def trial_payload(trial: Trial) -> dict[str, Any]:
    """Return all that the page may see of a trial. Whatever is empty is left out."""
    images = trial.images
    place = {image: index for index, image in enumerate(images)}
    buttons = trial.buttons
    # Example photographs come back on many trials, and a key lets the page fetch each once.
    keys = [_key(image) if image.startswith(EXAMPLE) else "" for image in images]
    optional = {
        "views": [place[image] for image in trial.views],
        "examples": [place[image] for image in trial.examples],
        "pictures": any(on for _, on, _ in buttons) and [[place[i] for i in b[1]] for b in buttons],
        "keys": any(keys) and keys,
        "prompt": trial.prompt,
        "pause": trial.pause,
        "practice": trial.practice,
        "texts": trial.texts,
        "confidence": trial.confidence,
    }
    return {
        "number": trial.number,
        "kind": trial.kind,
        "part": trial.part,
        "images": len(images),
        "buttons": [name for name, _, _ in buttons],
        **({"forbidden": trial.forbidden[0]} if trial.forbidden else {}),
        **{key: value for key, value in optional.items() if value},
    }


def checked_answer(trial: Trial, body: Any) -> dict[str, Any]:
    """Return the answer to store, with ids in place of positions, or raise `ValueError`.

    `response` is the first or only response; where there are several, `responses` has them all.
    """
    try:
        answer = Answer.model_validate(body)
    except ValidationError as error:
        raise ValueError(_reason(error)) from None
    choices, wanted = answer.choices, _CHOICES.get(trial.kind, 1)
    missed = trial.timed and not choices and not answer.texts
    if not missed and (len(choices), len(answer.texts)) != (wanted, trial.texts):
        raise ValueError(f"Trial {trial.number} takes {wanted} choices and {trial.texts} texts.")
    if len(set(choices)) < len(choices) or any(place >= len(trial.options) for place in choices):
        raise ValueError(f"The choice is not an option of trial {trial.number}.")
    scale = range(1, trial.confidence + 1) if trial.confidence and not missed else [None]
    if answer.confidence not in scale:
        raise ValueError(f"The confidence is not on the scale of trial {trial.number}.")
    texts = [_printable(text) for text in answer.texts]
    responses = [trial.options[place] for place in choices] or texts or [""]
    return {
        "response": responses[0],
        **({"responses": responses} if len(responses) > 1 else {}),
        **answer.model_dump(exclude={"choices", "texts"}, exclude_none=True),
    }


def checked_event(body: Any) -> dict[str, Any]:
    """Return the event to store, or raise `ValueError`."""
    try:
        event: dict[str, Any] = _EVENT.validate_python(body).model_dump(exclude_none=True)
    except ValidationError as error:
        raise ValueError(_reason(error)) from None
    return {key: _printable(v) if isinstance(v, str) else v for key, v in event.items()}


def sample_answer(seen: Mapping[str, Any], choice: int = 0, rt_ms: float = 1500) -> dict[str, Any]:
    """Return a body that answers a trial as `shown` gave it, for tests and load generators."""
    count = len(seen["buttons"]) - ("forbidden" in seen)
    return {
        "choices": [(choice + step) % count for step in range(_CHOICES.get(seen["kind"], 1))],
        "texts": [f"label {number}" for number in range(seen.get("texts", 0))],
        "confidence": seen.get("confidence"),
        "rt_ms": rt_ms,
        "input": "mouse",
        "drawn_px": 224,
        "pixel_ratio": 1,
    }


def _key(image: str) -> str:
    return hashlib.sha256(image.encode()).hexdigest()[:12]


def _printable(text: str) -> str:
    """Control characters would break a CSV, and PostgreSQL refuses a zero byte."""
    return "".join(" " if ord(letter) < 32 or letter == "\x7f" else letter for letter in text)


def _reason(error: ValidationError) -> str:
    # Never the input itself, which may be something that JSON cannot hold, such as NaN.
    fault = error.errors()[0]
    where = ".".join(map(str, fault["loc"])) or "body"
    return f"{where}: {fault['msg']}".encode(errors="replace").decode()[:200]
