"""Find Chromium for the browser tests. Run as a script, this installs it if there is none."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


def find_chromium(playwright):
    """Return $CHROMIUM, a browser on the PATH, or Playwright's own; None if there is none."""
    candidates = [os.environ.get("CHROMIUM"), *map(shutil.which, NAMES)]
    candidates.append(playwright.chromium.executable_path)
    return next((path for path in candidates if path and Path(path).exists()), None)


def install():
    if shutil.which("apt-get") and os.geteuid() == 0:
        script = "apt-get update -qq && apt-get install -y -qq chromium"
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        if subprocess.run(["sh", "-c", script], env=quiet).returncode == 0:
            return
    subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"])


if __name__ == "__main__":
    with sync_playwright() as playwright:
        if not find_chromium(playwright):
            install()
        if not find_chromium(playwright):
            sys.exit("Chromium could not be installed. Install it, or set CHROMIUM to its path.")
