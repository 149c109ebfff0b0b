"""Keep other libraries' logs and long error messages away from the user while a model loads."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


def summarise_error(error: BaseException) -> str:
    """Return an error's type and the first line of its message, to be quoted in a `UserError`."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:300]}"


@contextmanager
def only_errors_logged(library: str) -> Iterator[None]:
    """Silence the warnings and progress bars of "transformers" or "diffusers" within the block."""
    hub = import_module("huggingface_hub.utils")
    logging = import_module(f"{library}.utils.logging")
    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    hub_had_bars = not hub.are_progress_bars_disabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()
        # transformers switches the hub's progress bars together with its own.
        hub_has_bars = not hub.are_progress_bars_disabled()
        if hub_had_bars and not hub_has_bars:
            hub.enable_progress_bars()
        elif hub_has_bars and not hub_had_bars:
            hub.disable_progress_bars()
