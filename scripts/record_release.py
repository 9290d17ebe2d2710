"""Record a release's examples and saved files, for the tests in tests/promises.

Run it on a checkout of the release, and commit what it writes to tests/fixtures:

    PYTHONPATH=CHECKOUT python scripts/record_release.py

A file or an answer that is already there is kept, since it stands for what users have.
Before a release, --files-only records a new format and leaves the examples.
"""

import contextlib
import json
import re
import sys
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

import ppl_topics as pt
from ppl_topics.results.tree import FORMAT_VERSION
from ppl_topics.runtime import packing
from tests.planted import planted

FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures"
RELEASE = Path(pt.__file__).parents[1]

TEXTS = [
    "The CAT chased a dog, a hamster and another cat; the dog and the hamster ran from the cat",
    "A bond, a stock and the market: interest in the stock market, and a bill for the bond market",
    "a0 a1 a2 d0 d1 d2 d3 d0 a0 d1",
]
BRIEF = {"num_chains": 2, "num_warmup": 60, "num_samples": 4, "progress_bar": False}
LADDERS = {"batch_size": 20, "learning_rate": 0.03, "rungs": 4, "scouts": 2}
FITS = {
    "rsm": (pt.models.rsm((3, 2), label="kind"), "tempered", LADDERS),
    "rsm-covariates": (pt.models.rsm(3, covariates=["kind", "year"]), "sgnht", LADDERS),
    "rbm": (pt.models.dpfa((3, 2), "rbm"), "sgnht", {"batch_size": 20}),
    "options": (
        pt.models.dpfa((3, 2), prevalence="kind + year", keywords={"pets": ["cat"]}, bursty=True),
        "gibbs",
        {"num_warmup": 500},  # enough for the short runs that give the support
    ),
}
CHECKPOINTS = {
    "rsm-tempered": (pt.models.rsm(3), "tempered", LADDERS),
    "rsm-cd": (pt.models.rsm((3, 2), label="kind"), "cd", {"batch_size": 20}),
    "rsm-sgnht": (pt.models.rsm(3), "sgnht", LADDERS),
    "rbm-sgnht": (pt.models.dpfa((4, 3), "rbm"), "sgnht", {"batch_size": 20}),
    "svb": (pt.models.nhdp((2, 2)), "svb", {"batch_size": 20, "delay": 10}),
}


def pets_and_money() -> pt.Corpus:
    rng, kind = np.random.default_rng(0), np.arange(40) % 2
    words = [["cat", "dog", "hamster", "the"], ["bond", "stock", "market", "interest", "bill"]]
    texts = [" ".join(rng.choice(words[each], 20)) for each in kind]
    table = {"text": texts, "kind": np.array(["pets", "money"])[kind], "year": range(1980, 2020)}
    return pt.read_corpus(pd.DataFrame(table), text="text")


def save_fits() -> None:
    for name, (model, method, options) in FITS.items():
        if not (path := FIXTURES / f"fit-v1-{name}.nc").exists():
            fit = pt.fit(model, pets_and_money(), method, **BRIEF | options)
            fit.name_topics({0: "First"})
            fit.save(path)


def save_newest_format() -> None:
    """A pair of files with half-samples and packed draws, and a store."""
    if not (path := FIXTURES / f"fit-v{FORMAT_VERSION}.nc").exists():
        lengths = BRIEF | {"num_warmup": 500, "half_samples": 2}
        with mock.patch.multiple(packing, MOST_WHOLE_WORDS=0, MOST_WHOLE_ENTRIES=0):
            pt.fit(FITS["options"][0], pets_and_money(), **lengths).save(path)
        pt.store_corpus(pets_and_money(), FIXTURES / f"store-v{FORMAT_VERSION}.h5ad")


def save_checkpoints() -> None:
    counted = planted().corpus
    corpus = pt.Corpus(counted.counts, counted.vocabulary, {"kind": ["x", "y"] * 200})
    for name, (model, method, options) in CHECKPOINTS.items():
        if not (path := FIXTURES / f"checkpoint-v1-{name}.npz").exists():
            pt.fit(model, corpus, method, **BRIEF | {"num_chains": 1}, **options, checkpoint=path)
            with np.load(path) as saved:
                arrays = dict(saved)
            np.savez_compressed(path, **arrays)


def answers(fit: pt.Fit) -> dict[str, Any]:
    metadata = {"kind": ["pets", "money", "pets"], "year": [1990, 2000, 2010]}
    new = pd.DataFrame({"text": TEXTS} | metadata)
    found = {
        "model": fit.model.settings(),
        "settings": fit.settings,
        "names": fit.topic_names.tolist(),
        "top_words": fit.topics(2)["top_words"].tolist(),
    }
    tables = {
        "prevalence": fit.topics()["prevalence"],
        "word_probabilities": fit.word_probabilities(),
        "transform": fit.transform(new, sweeps=4000),
    }
    if found["model"]["name"] == "rsm":
        tables["log_prob"] = fit.log_likelihood(new)["log_prob"]
    with contextlib.suppress(pt.InputError):  # most models have no label
        tables["labels"] = fit.predict_labels(new)
    found |= {name: x.to_numpy(float).round(6).tolist() for name, x in tables.items()}
    return found | {"documents": new.to_dict("list")}


def save_examples() -> None:
    """The code in the release's user docs, under each page's name."""
    parts = []
    for page in [
        RELEASE / "README.md",
        *sorted(RELEASE.glob("docs/*.md")),
        *sorted(RELEASE.glob("models/*.md")),
    ]:
        found = re.findall(r"^```(?:python|sh)\n.*?^```\n", page.read_text("utf-8"), re.M | re.S)
        if kept := [code for code in found if re.match("```python|.*ppl-topics ", code, re.S)]:
            parts += [f"# PAGE {page.relative_to(RELEASE).as_posix()}\n", *kept]
    (FIXTURES / "release-examples.txt").write_text("\n".join(parts), encoding="utf-8")


def write(name: str, content: dict[str, Any]) -> None:
    text = json.dumps(content, indent=1)
    # A list of plain values goes on one line.
    text = re.sub(r"\[[^\[\]{}]*\]", lambda found: re.sub(r"\n *", " ", found[0]), text)
    (FIXTURES / name).write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    warnings.simplefilter("ignore", pt.TopicsWarning)
    print(f"Recording {RELEASE}")
    if "--files-only" not in sys.argv:
        save_examples()
    save_fits()
    save_newest_format()
    save_checkpoints()
    recorded = json.loads((FIXTURES / "release-answers.json").read_text("utf-8"))
    saved = [*sorted(FIXTURES.glob("fit-v1*.nc")), FIXTURES / f"fit-v{FORMAT_VERSION}.nc"]
    new = [path for path in saved if path.name not in recorded]
    write("release-answers.json", recorded | {path.name: answers(pt.load(path)) for path in new})
