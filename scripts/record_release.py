"""Record what a release accepts and what it saves, for the tests in tests/promises.

Run it on a checkout of the release (commit d93a1a6), and commit what it writes to tests/fixtures:

    PYTHONPATH=CHECKOUT python scripts/record_release.py

A saved file that is already there is kept, since it stands for the files that users have.
"""

import contextlib
import dataclasses
import inspect
import itertools
import json
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer
from ppl_topics.inference.choosing import choose_method

import ppl_topics as pt
from ppl_topics import ops
from ppl_topics.cli.app import app
from tests.planted import planted

FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures"
RELEASE = Path(pt.__file__).parents[1]

# As in docs/reference.md. Each is an expression that the tests evaluate too.
NAMES = {
    "pt": "Corpus read_corpus write_corpus store_corpus CorpusStore fit fit_spec Fit load "
    "prior_check compare cross_validate search_sizes InputError DivergenceError TopicsWarning",
    "pt.datasets": "state_of_the_union twenty_newsgroups",
    "pt.models": "dpfa nb_ftm pfa lda rsm nhdp gated CustomPrior",
    "ops": "log_gamma bernoulli numbered_streams",
    "pt.distributed": "connect fit HostError",
    "pt.inference": "Gibbs SGNHT",
    "pt.evaluation": " ".join(pt.evaluation.__all__),
    "pt.reporting": " ".join(pt.reporting.__all__),
    "pt.interop": "TopicTransformer pyldavis_arguments",
}
# Users receive these, and do not make them.
NOT_CONSTRUCTED = ("Check", "Groups", "Comparison", "Score", "CustomPrior")
RESULTS = [
    "corpus",
    "store",
    "fit",
    "fit.text_settings",
    "fit.diagnose()",
    "fit.topics()",
    "fit.top_words()",
    "fit.typical_documents()",
    "fit.check(replicates=10)",
    "fit.groups(corpus.lengths > 5, corpus)",
    "fit.score(corpus, corpus)",
    "fit.nearest(corpus, corpus)",
    "pt.compare({'one': fit, 'other': fit}, corpus)",
    "pt.interop.TopicTransformer()",
    "pt.inference.Gibbs(fit.model)",
    "pt.inference.SGNHT(fit.model)",
    "pt.load(fixtures / 'fit-v1-nhdp.nc').topic_tree()",
    "pt.load(fixtures / 'fit-v1-rsm.nc').log_likelihood(corpus)",
    "pt.load(fixtures / 'fit-v1-rbm.nc').topic_correlations()",
    "pt.load(fixtures / 'fit-v1-rbm.nc').upper_units()",
]
MODELS = ["pt.models.dpfa((4, 3))", "pt.models.rsm(3)", "pt.models.nhdp((2, 2))"]
METHODS = ["gibbs", "sgnht", "bcdf", "tempered", "cd", "svb"]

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
}
CHECKPOINTS = {
    "rsm-tempered": (pt.models.rsm(3), "tempered", LADDERS),
    "rsm-cd": (pt.models.rsm((3, 2), label="kind"), "cd", {"batch_size": 20}),
    "rsm-sgnht": (pt.models.rsm(3), "sgnht", LADDERS),
    "rbm-sgnht": (pt.models.dpfa((4, 3), "rbm"), "sgnht", {"batch_size": 20}),
    "svb": (pt.models.nhdp((2, 2)), "svb", {"batch_size": 20, "delay": 10}),
}


def parameters(function: Callable[..., Any]) -> str:
    """The signature, less its annotations, and with "..." for each default."""
    bare = (
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else 0)
        for each in inspect.signature(function).parameters.values()
    )
    return str(inspect.Signature(list(bare))).replace("=0", "=...")


def members(result: object) -> Iterator[tuple[str, str | None]]:
    """The package's own public attributes and methods, and not those of pandas or scikit-learn."""
    ours = [kind for kind in type(result).__mro__ if kind.__module__.startswith("ppl_topics")]
    for name in sorted({name for owner in (result, *ours) for name in vars(owner)}):
        if not name.startswith("_"):
            found = getattr(result, name)
            yield name, parameters(found) if inspect.ismethod(found) else None


def python_surface() -> dict[str, Any]:
    corpus = pt.read_corpus(["cat dog", "bond market stock"] * 5 + ["cat dog hamster " * 3] * 5)
    names, results = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        scope = {"pt": pt, "ops": ops, "fixtures": FIXTURES, "corpus": corpus}
        scope["fit"] = pt.load(FIXTURES / "fit-v1.nc")
        scope["store"] = pt.store_corpus(corpus, Path(folder) / "store.h5ad")
        for module, listed in NAMES.items():
            for name in listed.split():
                found = eval(f"{module}.{name}", scope)
                plain = name in NOT_CONSTRUCTED or name.endswith(("Error", "Warning"))
                names[f"{module}.{name}"] = None if plain else parameters(found)
        for expression in RESULTS:
            result = eval(expression, scope)
            results[expression] = {"members": dict(members(result))}
            if isinstance(result, pd.DataFrame):
                results[expression] |= {"index": result.index.names, "columns": [*result.columns]}
    required = sorted(pt.models.CustomPrior.__abstractmethods__)
    return {"names": names, "results": results, "required_of_a_custom_prior": required}


def command_lines() -> dict[str, Any]:
    """For each command, the least that it needs, and each flag with a value of its type."""

    def uses(option: Any) -> list[str]:
        value = {int: "1", float: "0.5"}.get(option.type_descriptor.annotation, "x")
        spellings = option.opts + option.secondary_opts
        return spellings if option.is_flag else [f"{flag} {value}" for flag in spellings]

    def described(command: Any) -> dict[str, Any]:
        options = [each for each in command.params if each.param_type_name == "option"]
        needed = ["x" for each in command.params if each not in options]
        return {
            "needed": " ".join(needed + [uses(each)[0] for each in options if each.required]),
            "flags": [use for each in options for use in uses(each)],
            "repeatable": [uses(each)[0] for each in options if each.multiple],
        }

    return {name: described(x) for name, x in typer.main.get_command(app).commands.items()}


def method_options() -> dict[str, Any]:
    """Each method's options and their defaults, for each model that it fits."""
    found: dict[str, Any] = {}
    for model, method in itertools.product(MODELS, METHODS):
        with contextlib.suppress(pt.InputError):
            chosen = choose_method(eval(model), method, {})
            found.setdefault(model, {})[method] = dataclasses.asdict(chosen)
    return found


def save_fits() -> None:
    rng, kind = np.random.default_rng(0), np.arange(40) % 2
    words = [["cat", "dog", "hamster", "the"], ["bond", "stock", "market", "interest", "bill"]]
    texts = [" ".join(rng.choice(words[each], 20)) for each in kind]
    table = {"text": texts, "kind": np.array(["pets", "money"])[kind], "year": range(1980, 2020)}
    corpus = pt.read_corpus(pd.DataFrame(table), text="text")
    for name, (model, method, options) in FITS.items():
        if not (path := FIXTURES / f"fit-v1-{name}.nc").exists():
            fit = pt.fit(model, corpus, method, **BRIEF, **options)
            fit.name_topics({0: "First"})
            fit.save(path)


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


def write(name: str, content: dict[str, Any]) -> None:
    text = json.dumps(content, indent=1)
    # A list of plain values goes on one line.
    text = re.sub(r"\[[^\[\]{}]*\]", lambda found: re.sub(r"\n *", " ", found[0]), text)
    (FIXTURES / name).write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    warnings.simplefilter("ignore", pt.TopicsWarning)
    print(f"Recording {RELEASE}")
    save_fits()
    save_checkpoints()
    fits = {path.name: answers(pt.load(path)) for path in sorted(FIXTURES.glob("fit-v1*.nc"))}
    write("release-answers.json", fits)
    surface = python_surface() | {"methods": method_options(), "commands": command_lines()}
    write("release-surface.json", surface)
