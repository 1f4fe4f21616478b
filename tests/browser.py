"""A real, headless browser."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver

_QUIET = "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"


@contextmanager
def open_browser():
    driver = shutil.which("chromedriver")
    if not driver:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromedriver is not on the PATH")
    options = webdriver.ChromeOptions()
    for flag in ["--headless", "--disable-gpu", "--window-size=1600,900", *_QUIET.split()]:
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as window:
        yield window
