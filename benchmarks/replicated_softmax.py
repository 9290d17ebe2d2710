"""The Replicated Softmax's figures that reports/replicated_softmax/ lacks.

The folder also needs train_labels.csv and test_labels.csv.
"""

import json
import time
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from common import load_split, parser, report
from sklearn.linear_model import LogisticRegression

import ppl_topics as pt
from ppl_topics.evaluation import per_document_perplexity, per_token_perplexity, precision_recall

MODELS: dict[str, tuple[Any, dict[str, Any]]] = {
    "RSM-50": (pt.models.rsm(50), {}),
    "RSM-128": (pt.models.rsm(128), {}),
    "RSM-50 by CD": (pt.models.rsm(50), {"method": "cd"}),
    "RSM-50 with a label": (pt.models.rsm(50, label="label"), {}),
    "DBN 50-128": (pt.models.rsm((50, 128)), {}),
}


class Data(NamedTuple):
    train: pt.Corpus
    test: pt.Corpus  # whole documents
    observed: pt.Corpus
    scored: pt.Corpus


def load(given: Namespace) -> Data:
    train, observed, scored = load_split(given.data, validation=given.validation)

    def labelled(counts: Any, ids: pd.Index, part: str) -> pt.Corpus:
        labels = pd.read_csv(given.data / f"{part}_labels.csv").iloc[ids, 0].rename("label")
        return pt.Corpus(counts, train.vocabulary, labels.to_frame())

    part = "train" if given.validation else "test"
    return Data(
        labelled(train.counts, train.ids, "train"),
        labelled(observed.counts + scored.counts, observed.ids, part),
        labelled(observed.counts, observed.ids, part),
        scored,
    )


def fitted(name: str, data: Data, given: Namespace) -> pt.Fit:
    """With --fits, a model is trained once for all the measures."""
    split = "validation" if given.validation else "test"
    path = given.fits and given.fits / f"{name} {split} {given.seed} {json.dumps(given.set)}.nc"
    if path and path.exists():
        return pt.load(path)
    (model, arguments), began = MODELS[name], time.perf_counter()
    fit = pt.fit(model, data.train, **arguments | given.set, seed=given.seed, progress_bar=False)
    report(model=name, fit_seconds=time.perf_counter() - began)
    if path:
        fit.save(path)
    return fit


def whole(data: Data, given: Namespace) -> None:
    test = data.test.take(slice(None, None, given.every))
    for name in given.models:
        fit, began = fitted(name, data, given), time.perf_counter()
        table = fit.log_likelihood(test, effort=given.effort)
        report(
            model=name,
            documents=len(test),
            per_document_perplexity=per_document_perplexity(table),
            per_token_perplexity=per_token_perplexity(table),
            flagged=int(table["flagged"].sum()),
            median_error=float(table["std_error"].median()),
            score_seconds=time.perf_counter() - began,
        )


def completion(data: Data, given: Namespace) -> None:
    for name in given.models:
        score = fitted(name, data, given).score(data.observed, data.scored)
        report(model=name, completion_perplexity=score.perplexity)


def retrieval(data: Data, given: Namespace) -> None:
    parts = data.test.take(slice(None, None, given.every)), data.train
    labels = [part.metadata["label"] for part in parts]
    for name in given.models:
        fit, layer = fitted(name, data, given), 2 if name.startswith("DBN") else 1
        curve = precision_recall(*(fit.transform(part, layer=layer) for part in parts), *labels)
        at = {
            f"precision_at_{r}": np.interp(r, curve.recall, curve.precision)
            for r in (0.01, 0.1, 0.5)
        }
        report(model=name, queries=len(parts[0]), **at)


def labels(data: Data, given: Namespace) -> None:
    truth = data.test.metadata["label"]
    predicted = fitted("RSM-50 with a label", data, given).predict_labels(data.test).idxmax(axis=1)
    report(model="RSM-50 with a label", accuracy=float((predicted == truth).mean()))
    # scikit-learn is renaming the penalty's strength.
    strength = {"alpha": 1 / 0.3} if "alpha" in LogisticRegression().get_params() else {"C": 0.3}
    regression = LogisticRegression(**strength, max_iter=500)
    regression.fit(data.train.counts, data.train.metadata["label"])
    report(model="logistic regression", accuracy=regression.score(data.test.counts, truth))


def main() -> None:
    measures = {f.__name__: f for f in (whole, completion, retrieval, labels)}
    arguments = parser(__doc__)
    arguments.add_argument("measure", choices=measures)
    arguments.add_argument("models", nargs="*", choices=MODELS)
    arguments.add_argument("--set", type=json.loads, default={}, help="fit's options, as JSON")
    arguments.add_argument("--fits", type=Path, help="a folder in which to keep the fits")
    arguments.add_argument(
        "--every", type=int, default=1, help="use one test document in this many"
    )
    arguments.add_argument("--effort", type=float, default=1.0)
    given = arguments.parse_args()
    warnings.filterwarnings("ignore", ".*(failed a check|are empty)", pt.TopicsWarning)
    measures[given.measure](load(given), given)


if __name__ == "__main__":
    main()
