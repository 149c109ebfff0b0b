"""Running a docstring's examples, and checking that they leave the process as they found it."""

import doctest
import inspect
import io
import logging
import os
import random
import signal
import sys
import threading
from pathlib import Path

import matplotlib as mpl
import numpy as np
import torch


def process_state():
    """What a library call must not change behind its caller's back."""
    return {
        "torch threads": torch.get_num_threads(),
        "torch random state": bytes(torch.get_rng_state().numpy()),
        "numpy random state": np.random.get_state()[1].tobytes(),  # noqa: NPY002
        "python random state": random.getstate(),
        "gradients": torch.is_grad_enabled(),
        "default dtype": torch.get_default_dtype(),
        "matmul precision": torch.get_float32_matmul_precision(),
        "denormals": float(torch.tensor(1e-40) * 1) > 0,
        "signals": [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)],
        "threads": {each for each in threading.enumerate() if not each.daemon},
        "working directory": Path.cwd(),
        "sys.path": list(sys.path),
        "thread variables": {k: v for k, v in os.environ.items() if k.endswith("_NUM_THREADS")},
        "log level": logging.getLogger().level,
        "matplotlib": {key: mpl.rcParams[key] for key in mpl.rcParams if key != "backend"},
    }


def run_examples(public, name):
    """Run the `>>>` lines of one docstring in the working directory, with no names given."""
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(public), {}, name, None, None)
    assert test.examples, f"{name} has no example."
    assert not any(each.options.get(doctest.SKIP) for each in test.examples)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    before, report = process_state(), io.StringIO()
    assert not runner.run(test, out=report.write).failed, report.getvalue()
    after = process_state()
    assert [key for key in before if before[key] != after[key]] == []
