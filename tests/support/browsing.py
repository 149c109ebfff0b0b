"""Taking part in a study in real Chromium."""

import io
import socket
import threading
from contextlib import ExitStack, closing

import numpy as np
import uvicorn
from chromium import find_chromium
from PIL import Image
from playwright.sync_api import expect
from visitors import Host

from duckrabbit.collect.server.app import create_app


class Site(ExitStack):
    """The real application on a loopback port, in a thread, which starts faster than a process."""

    def start(self, folder, **settings):
        host = Host(folder)
        self.callback(host.stop)
        host.start(**{"hosting": {"requests_per_second": 10_000}} | settings)
        app = create_app(host.study, host.engine)
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=2)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        self.callback(thread.join)
        self.callback(setattr, server, "should_exit", True)
        return f"http://127.0.0.1:{listener.getsockname()[1]}/"


def launch(playwright, *flags):
    path = find_chromium(playwright)
    assert path, "Chromium is missing. `make test` installs it."
    return closing(playwright.chromium.launch(executable_path=path, args=flags))


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def begin(page, url):
    """Open the study, consent, and pass the instructions."""
    page.goto(url)
    click(page, "I agree to take part")
    click(page, "Start")


def wait_for(page, number):
    """Wait until trial `number` is on the screen."""
    page.wait_for_function(f"() => document.querySelector(\"[data-trial='{number}']\")")


def type_answers(page, keys, first=1):
    """Press one key on each trial, starting with trial `first`."""
    for number, key in enumerate(keys, first):
        wait_for(page, number)
        page.keyboard.press(key)


def finished(page):
    """Wait for the end page, and return the participant's id."""
    expect(page.get_by_text("Your participant id")).to_be_visible()
    return page.locator("dd").last.inner_text()


def on_screen(page):
    """Cut each stimulus out of a screenshot, in device pixels, as RGB."""
    screen = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))
    ratio, cuts = page.evaluate("devicePixelRatio"), []
    for canvas in page.locator("canvas.stimulus").all():
        box = canvas.bounding_box()
        x, y, width, height = (int(box[k] * ratio + 0.5) for k in ("x", "y", "width", "height"))
        cuts.append(screen[y : y + height, x : x + width])
    return cuts


def enlarged(path, scale):
    """Return an image file as RGB, with each pixel repeated `scale` times each way."""
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB")).repeat(scale, 0).repeat(scale, 1)


def answer(page, trial, position):
    """Answer a planned trial by mouse, with the option at `position`. Return its responses."""
    if trial.pause and trial.number > 1:
        click(page, "Continue")
    wait_for(page, trial.number)
    if trial.texts:
        texts = [f"thing {trial.number}.{n}" for n in range(trial.texts)]
        for text in texts:
            page.keyboard.type(text + "\n")
        return texts
    positions = [
        (position + step) % len(trial.options) for step in range(trial.task_kind.n_choices)
    ]
    for each in positions:
        box = page.locator(".options button:enabled").nth(each).bounding_box()
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return [trial.options[each] for each in positions]
