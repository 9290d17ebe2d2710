"""What the study measures of a fit, as tasks."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfTransformer

import ppl_topics as pt
from ppl_topics.evaluation import precision_recall
from ppl_topics.evaluation.prediction import likelihood
from ppl_topics.runtime.effort import Effort
from reports.harness.data import digest
from reports.harness.fits import load_fit
from reports.harness.study import Study
from reports.harness.work import Task

TRANSFORM_SWEEPS = 100


def likelihood_task(study: Study, fitting: Task, test: pt.Corpus, effort: Effort) -> Task:
    effort = _toy(effort) if study.toy else effort
    settings = {"log_likelihood": asdict(effort), "sha256": digest(test)}
    return _of_fit(
        study, fitting, settings, lambda fit: likelihood.log_likelihood(fit, test, effort)
    )


def normaliser_task(study: Study, fitting: Task, lengths: Sequence[int], effort: Effort) -> Task:
    effort = _toy(effort) if study.toy else effort
    settings = {"log_normaliser": asdict(effort), "lengths": lengths}
    return _of_fit(
        study, fitting, settings, lambda fit: likelihood.log_normaliser(fit, lengths, effort)
    )


def retrieval_task(study: Study, fitting: Task, queries: pt.Corpus, train: pt.Corpus) -> Task:
    sweeps = 4 if study.toy else TRANSFORM_SWEEPS

    def curve(fit: pt.Fit) -> pd.DataFrame:
        return _retrieval(lambda part: fit.transform(part, sweeps=sweeps), queries, train)

    return _of_fit(study, fitting, {"retrieval": digest(queries), "sweeps": sweeps}, curve)


def tf_idf_task(queries: pt.Corpus, train: pt.Corpus) -> Task:
    def compute() -> dict[str, Any]:
        weighting = TfidfTransformer().fit(train.counts)
        curve = _retrieval(lambda part: weighting.transform(part.counts), queries, train)
        return curve.to_dict("list")

    return Task({"tf-idf": digest(train), "retrieval": digest(queries)}, compute)


def unigram_task(train: pt.Corpus, test: pt.Corpus) -> Task:
    def compute() -> dict[str, Any]:
        smoothed = train.word_totals + 1
        log_prob = test.counts @ np.log(smoothed / smoothed.sum())
        return {"log_prob": log_prob, "tokens": test.lengths}

    return Task({"unigram": digest(train), "sha256": digest(test)}, compute)


def _retrieval(
    vectors: Callable[[pt.Corpus], Any], queries: pt.Corpus, train: pt.Corpus
) -> pd.DataFrame:
    labels = queries.metadata["label"], train.metadata["label"]
    return precision_recall(vectors(queries), vectors(train), *labels)


def _of_fit(
    study: Study, fitting: Task, settings: dict[str, Any], measure: Callable[[pt.Fit], pd.DataFrame]
) -> Task:
    def compute() -> dict[str, Any]:
        with warnings.catch_warnings():
            # The page counts the flags.
            warnings.filterwarnings("ignore", ".*failed a check", pt.TopicsWarning)
            table = measure(load_fit(study, fitting))
        return table.replace({np.inf: None}).to_dict("list")  # JSON has no infinity

    return Task({"fit": fitting.key, **settings}, compute, needs=(fitting,))


def _toy(effort: Effort) -> Effort:
    return replace(effort, runs=2, steps=effort.steps / 100)
