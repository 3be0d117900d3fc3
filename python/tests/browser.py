"""Opens a page in Chromium."""

import html
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest


def open_in_chromium(page):
    """The page's document once it has loaded, and what it wrote to the console."""
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if browser is None:
        assert "RCMDP_REQUIRE_BROWSER" not in os.environ, "RCMDP_REQUIRE_BROWSER is set, but there is no Chromium"
        pytest.skip("there is no Chromium")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --enable-logging=stderr --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
    words = [browser, *flags.split(), f"--user-data-dir={Path('profile').resolve()}", Path(page).resolve().as_uri()]
    done = subprocess.run(words, capture_output=True, text=True, check=True, timeout=120)
    return done.stdout, [line for line in done.stderr.splitlines() if ":CONSOLE" in line]


def overflow_at(page, width):
    """By how many pixels the page is wider than a window. A frame stands in, since windows cannot be so narrow."""
    measure = "const page = this.contentDocument.documentElement; document.title = page.scrollWidth - page.clientWidth"
    content = html.escape(Path(page).read_text())
    Path("framed.html").write_text(
        f'<iframe width="{width}" height="800" onload="{measure}" srcdoc="{content}"></iframe>'
    )
    return int(re.findall(r"<title>(\d+)</title>", open_in_chromium("framed.html")[0])[0])
