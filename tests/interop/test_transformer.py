from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import estimator_checks_generator

import ppl_topics as pt
from ppl_topics.interop import TopicTransformer

BRIEF = {"model": "lda", "num_warmup": 30, "num_samples": 10}
TEXTS = ["rain snow fog hail " * 5, "apple pear plum fig " * 5] * 10


def test_a_grid_search_over_a_pipeline_finds_the_number_of_subjects():
    pipeline = Pipeline([("counts", CountVectorizer()), ("topics", TopicTransformer(**BRIEF))])
    search = GridSearchCV(pipeline, {"topics__n_components": [1, 2]}, cv=KFold(2)).fit(TEXTS)
    assert search.best_params_ == {"topics__n_components": 2}
    assert search.best_score_ == pytest.approx(-np.log(4), abs=0.15)
    proportions = search.transform(["rain and snow", "a ripe plum"])
    np.testing.assert_allclose(proportions.sum(axis=1), 1)
    assert sorted(proportions.argmax(axis=1)) == [0, 1]


def test_frames_in_and_out():
    vectorizer = CountVectorizer()
    counts = vectorizer.fit_transform(TEXTS).toarray()
    frame = pd.DataFrame(counts, range(100, 120), vectorizer.get_feature_names_out())
    transformer = TopicTransformer(2, **BRIEF).set_output(transform="pandas")
    assert transformer.fit_transform(frame).index.equals(frame.index)
    assert transformer.result_.vocabulary == tuple(frame.columns)
    assert transformer.components_.shape == (2, 8)


def test_options_reach_the_model_and_the_fit():
    counts = pd.DataFrame(np.eye(2, dtype=int), columns=["rain", "plum"])
    options = {"bursty": True, "keywords": {"fruit": ["plum"]}}
    with mock.patch.object(pt.api, "fit") as fit:
        TopicTransformer(2, start="independent", **options).fit(counts)
    assert fit.call_args.args[0].settings() == pt.models.dpfa((2, 1), **options).settings()
    assert fit.call_args.kwargs["start"] == "independent"
    with pytest.raises(pt.InputError, match="as a DataFrame"):
        TopicTransformer(2, **options).fit(counts.to_numpy())


def test_n_components_counts_the_whole_of_a_tree():
    tree = TopicTransformer(12, model="nhdp", model_settings={"branching": (9, 2)})
    with mock.patch.object(pt.api, "fit") as fit:
        tree.fit([[1, 2]])
        with pytest.warns(pt.TopicsWarning, match="has 9 topics.*multiple of 3"):
            tree.set_params(n_components=10).fit([[1, 2]])
    assert [call.args[0].topics for call in fit.call_args_list] == [12, 9]


def test_tf_idf_is_refused():
    with pytest.raises(pt.InputError, match="tf-idf"):
        TopicTransformer().fit([[0.5, 0.25]])


def check_name(check):
    return getattr(check, "func", check).__name__


CHECKED = TopicTransformer(2, model="lda", num_warmup=2, num_samples=2)
CHECKS = [check for _, check in estimator_checks_generator(CHECKED)]


@pytest.mark.filterwarnings("ignore::ppl_topics.TopicsWarning")
@pytest.mark.parametrize("check", CHECKS, ids=check_name)
def test_scikit_learns_estimator_checks(check):
    check(CHECKED)
