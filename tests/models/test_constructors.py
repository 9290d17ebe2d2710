import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics.api.specs import read_spec
from ppl_topics.families.registry import from_settings
from ppl_topics.fitting.planning import plan_fit
from ppl_topics.models import dpfa, lda, nb_ftm, pfa

SPECS = sorted((Path(__file__).parents[2] / "models").glob("*.toml"))

positive, sizes = st.floats(0.01, 0.99), st.integers(2, 9)
setting = st.just("learned") | positive | st.tuples(positive, positive)
poisson = {"scale": setting, "smoothing": setting, "shape_concentration": setting}
models = st.one_of(
    st.builds(lda, sizes, alpha=setting, smoothing=setting),
    st.builds(pfa, sizes, **poisson),
    st.builds(nb_ftm, sizes, probability=st.sampled_from(["sparse", "uniform"]), **poisson),
    st.builds(dpfa, st.lists(sizes, min_size=2, max_size=4), st.just("rbm"), **poisson),
    st.builds(
        dpfa,
        st.lists(sizes, min_size=1, max_size=4),
        weights=st.sampled_from(["gaussian", "student-t"]),
        top_probability=st.sampled_from([None, "sparse", (2, 3)]),
        **poisson,
    ),
)


@given(models)
def test_settings_make_the_same_model_again(model):
    assert from_settings(json.loads(json.dumps(model.settings()))) == model


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"name": "dpfa", "layers": (8, 0)}, "at least 1, not 0"),
        ({"name": "dpfa", "layers": ()}, "layers is empty"),
        ({"name": "dpfa", "layers": "8-4"}, "whole number"),
        ({"name": "dpfa", "prior": "sbm"}, "did you mean 'sbn'"),
        ({"name": "dpfa", "layers": 8, "prior": "rbm"}, "two layers"),
        ({"name": "dpfa", "prior": "rbm", "weights": "student-t"}, 'prior="sbn" only'),
        ({"name": "dpfa", "layers": (8, 1), "top_probability": "sparse"}, "at least 2 units"),
        ({"name": "lda", "topics": -1}, "topics must be"),
        ({"name": "lda", "topics": 2.5}, "topics must be"),
        ({"name": "lda", "alpha": float("nan")}, "alpha must be"),
        ({"name": "lda", "smothing": 0.1}, "did you mean 'smoothing'"),
        ({"name": "nb_ftm", "topics": 1}, "at least 2"),
        ({"name": "nb_ftm", "probability": 0.5}, "probability must be"),
        ({"name": "pfa", "scale": 1.0}, "scale must be"),
        ({"name": "pfa", "smoothing": (1, 0)}, "two positive parameters"),
        ({"name": "hdp"}, "choose from dpfa"),
        ({"topics": 3}, "needs a name"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(pt.InputError, match=cause):
        from_settings(settings)


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.stem)
def test_each_shipped_spec_is_valid(path, truth):
    settings, arguments = read_spec(path)
    method = arguments.pop("method", None)
    plan = plan_fit(from_settings(settings), truth.corpus, method, arguments)
    assert plan.draws_after(plan.total_steps) > 0
