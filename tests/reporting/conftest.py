"""A report with markup wherever a user's text can be, and a browser to open it in."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

import ppl_topics as pt
from ppl_topics.results.annotations import annotate
from tests.planted import found_order
from tests.reporting.odd_text import (
    COLUMN,
    FORMULA,
    GROUP,
    GROUPS,
    NAME,
    ODD_WORDS,
    TITLE,
    document,
)

QUIET = "background-networking component-update sync gpu quic"


@pytest.fixture(scope="session")
def odd_fit(planted_fit, truth):
    tree, corpus = planted_fit.idata.copy(), truth.corpus
    words = np.array([ODD_WORDS.get(word, word) for word in corpus.vocabulary], object)
    tree["posterior"] = tree["posterior"].to_dataset().assign_coords(word=words)
    sides = np.select([truth.gates[:, 0], truth.gates[:, 2]], [GROUP, FORMULA], "other")
    metadata = pd.DataFrame({COLUMN: sides, "year": 2000 + truth.gates[:, 1:].sum(1)})
    texts = [document(main) for main in truth.proportions.argmax(1)]
    annotate(tree, pt.Corpus(corpus.counts, words, metadata, texts=texts))
    fit = pt.Fit(tree)
    fit.name_topics({int(found_order(fit, truth)[1]): NAME})
    return fit


@pytest.fixture(scope="session")
def report(odd_fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("pages") / "report.html"
    asked = {"groups": GROUPS, "effects": f"`{COLUMN}`", "cluster": "year", "examples": 3}
    return odd_fit.report(path, **asked, title=TITLE)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        message = "the browser tests need chromium on PATH (on Debian: apt-get install chromium)"
        (pytest.fail if os.environ.get("PPL_TOPICS_REQUIRE_BROWSER") else pytest.skip)(message)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = [f"--disable-{name}" for name in QUIET.split()]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def page(browser):
    """Whatever it visits must log no error, and request nothing but the file itself."""
    page, problems, requests = browser.new_page(offline=True), [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: requests.append(request.url.partition("#")[0]))
    page.set_default_timeout(20_000)
    yield page
    visited = page.url.partition("#")[0]
    page.close()
    assert problems == []
    assert {url for url in requests if not url.startswith(("data:", "blob:"))} == {visited}
