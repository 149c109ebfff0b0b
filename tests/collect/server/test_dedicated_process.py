"""The process-wide settings of `duckrabbit serve`."""

import gc
import resource
import signal

from duckrabbit.collect.server.dedicated_process import dedicated_process


def settings():
    return (
        resource.getrlimit(resource.RLIMIT_NOFILE)[0],
        gc.get_threshold()[0],
        signal.getsignal(signal.SIGTERM),
    )


def test_the_settings_hold_inside_the_block_and_sigterm_ends_it():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        before = settings()
        with dedicated_process():
            open_files, gc_threshold, on_sigterm = settings()
            assert on_sigterm is signal.default_int_handler
            signal.raise_signal(signal.SIGTERM)
            raise AssertionError("The signal did not end the block.")
        assert (open_files > 256, gc_threshold > before[1]) == (True, True)
        assert settings() == before
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
