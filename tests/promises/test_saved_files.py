"""What users saved with the last release opens, whole.

scripts/record_release.py made the files, and recorded the answers that the release got from them.
"""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ppl_topics as pt
from ppl_topics.families.registry import from_settings
from ppl_topics.runtime import states

pytestmark = pytest.mark.filterwarnings("ignore::ppl_topics.TopicsWarning")

FIXTURES = Path(__file__).parents[1] / "fixtures"
ANSWERS = json.loads((FIXTURES / "release-answers.json").read_text("utf-8"))
CHECKPOINTS = sorted(path.name for path in FIXTURES.glob("checkpoint-v*-*.npz"))


def as_json(value):
    return json.loads(json.dumps(value))


@pytest.mark.parametrize("name", ANSWERS)
def test_a_fit_opens_whole_and_can_be_saved_again(name, tmp_path):
    pt.load(FIXTURES / name).save(tmp_path / name)
    loaded = pt.load(tmp_path / name).idata
    with xr.open_datatree(FIXTURES / name, engine="h5netcdf") as written:
        for group in set(written.children) - {"word_totals"}:  # it stands in for the documents
            for variable, values in written[group].data_vars.items():
                xr.testing.assert_identical(loaded[group][variable], values)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_fit_gives_the_answers_that_it_gave(name):
    fit, released = pt.load(FIXTURES / name), ANSWERS[name]
    new = pd.DataFrame(released["documents"])
    assert as_json(fit.model.settings()).items() >= released["model"].items()
    assert as_json(fit.settings).items() >= released["settings"].items()
    assert fit.topic_names.tolist() == released["names"]
    assert fit.topics(2)["top_words"].tolist() == released["top_words"]
    np.testing.assert_allclose(fit.topics()["prevalence"], released["prevalence"], atol=1e-5)
    np.testing.assert_allclose(fit.word_probabilities(), released["word_probabilities"], atol=1e-5)

    # A factor model samples a document's proportions, and its random numbers are no promise.
    sampled = released["model"]["name"] not in ("rsm", "nhdp")
    found = fit.transform(new, sweeps=4000)
    np.testing.assert_allclose(found, released["transform"], atol=0.05 if sampled else 1e-4)
    if "log_prob" in released:
        found = fit.log_likelihood(new)["log_prob"]
        np.testing.assert_allclose(found, released["log_prob"], atol=1e-3)
    if "labels" in released:
        np.testing.assert_allclose(fit.predict_labels(new), released["labels"], atol=1e-4)


def test_a_fit_keeps_its_support_covariates_keywords_and_repeats():
    fit = pt.load(FIXTURES / "fit-v1-options.nc")
    assert fit.topics()["support"].tolist() == fit.idata["support/support"].values.tolist()
    assert fit.idata["posterior/prevalence_weights"].term.values.tolist() == [
        "kind[T.pets]",
        "year",
    ]
    assert fit.keyword_support().index.tolist() == [(0, "cat")]
    assert "burstiness_mean" in fit.idata["posterior"]


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_is_read_whole_and_written_back_under_the_same_keys(name, truth, tmp_path):
    """If a renamed field breaks this, add it to `states.RENAMED_FIELDS`."""
    path = shutil.copy(FIXTURES / name, tmp_path)
    with np.load(path) as file:
        saved = dict(file)
    header = json.loads(saved.pop("header").item())
    arguments = header["identity"]
    model = from_settings(arguments.pop("model"))
    del arguments["corpus"]
    arguments.pop("division into clusters", None)
    arguments["half_samples"] = len(header.get("splits", ()))
    corpus = pt.Corpus(truth.corpus.counts, truth.corpus.vocabulary, {"kind": ["x", "y"] * 200})
    streamed = len(corpus) // arguments["batch_size"] if arguments["method"] == "bcdf" else 0
    arguments["num_samples"] = header["steps"] - streamed - arguments["num_warmup"]

    written = Path(path).stat().st_ino
    pt.fit(model, corpus, **arguments, checkpoint=path, progress_bar=False)
    assert Path(path).stat().st_ino != written
    with np.load(path) as again:
        for key, values in saved.items():
            np.testing.assert_array_equal(again[key], values, err_msg=key)


class Released(NamedTuple):
    z: dict
    i: int


class Extended(NamedTuple):
    z: dict
    i: int
    stats: dict
    tempo: int


class Renamed(NamedTuple):
    z: dict
    step: int


SAVED = states.to_arrays(Released({"topic_word": jnp.ones(2)}, jnp.int32(7)))
BLANK = {"topic_word": jnp.zeros(2)}, jnp.int32(0)


def test_a_field_newer_than_the_file_keeps_its_starting_value():
    state = states.from_arrays(Extended(*BLANK, {"heat": jnp.int32(2)}, jnp.int32(3)), SAVED)
    assert (state.z["topic_word"].sum(), state.i, state.stats, state.tempo) == (
        2,
        7,
        {"heat": 2},
        3,
    )


def test_a_renamed_field_keeps_its_key_and_never_starts_again_unnoticed(monkeypatch):
    with pytest.raises(pt.InputError, match=r"has i, .* lacks step"):
        states.from_arrays(Renamed(*BLANK), SAVED)
    monkeypatch.setitem(states.RENAMED_FIELDS, "step", "i")
    state = states.from_arrays(Renamed(*BLANK), SAVED)
    assert state.step == 7
    assert states.to_arrays(state).keys() == SAVED.keys() == {"z.topic_word", "i"}


@pytest.mark.parametrize("key", SAVED)
def test_a_state_that_has_lost_a_released_field_is_refused(key):
    with pytest.raises(pt.InputError, match=f"lacks {key}"):
        states.from_arrays(Released(*BLANK), {x: SAVED[x] for x in SAVED.keys() - {key}})
