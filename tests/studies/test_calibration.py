"""The calibration study's statistics, and the study at toy size."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats
from scipy.special import expit

from reports.calibration import quantities, ranks, study
from reports.harness.study import main
from tests.softmax_oracle import binary_states


def histograms(rng, replications, *, shift=0.0, width=1.0):
    """Of a standard normal truth among draws that may be shifted or of the wrong width."""
    draws = rng.normal(shift, width, (ranks.DRAWS, replications))
    return ranks.histogram(ranks.ranks(rng.normal(size=replications), draws, rng))


def test_a_right_sampler_is_rejected_at_the_stated_rate_and_covers():
    rng = np.random.default_rng(0)
    found = [histograms(rng, 100) for _ in range(2000)]
    assert 0.03 < np.mean([ranks.p_value(counts) <= 0.05 for counts in found]) < 0.065
    assert ranks.coverage(np.sum(found, axis=0)) == pytest.approx(0.9, abs=0.003)


@pytest.mark.parametrize("fault", [{"shift": 0.7}, {"width": 0.5}, {"width": 2.5}])
def test_a_wrong_sampler_is_rejected(fault):
    assert ranks.p_value(histograms(np.random.default_rng(0), 100, **fault)) < 0.001


def test_ties_break_evenly():
    tied = ranks.ranks(np.zeros(100), np.zeros((ranks.DRAWS, 100)), np.random.default_rng(0))
    assert ranks.p_value(ranks.histogram(tied)) > 0.01


@given(st.integers(0, 1000), st.floats(-0.6, 0.6), st.sampled_from([0.001, 0.05, 0.3]))
def test_a_line_leaves_the_band_just_when_the_test_rejects(seed, shift, level):
    counts = histograms(np.random.default_rng(seed), 100, shift=shift)
    (least, most), line = ranks.band(100, level), ranks.ecdf_difference(counts)
    assert ((line < least) | (line > most)).any() == (ranks.p_value(counts) <= level)


def test_autocorrelation_is_unbiased_for_short_chains_and_sees_slow_and_stuck_ones():
    noise = np.random.default_rng(0).normal(size=(200, 3000))
    assert ranks.autocorrelation(noise[-ranks.DRAWS :]) == pytest.approx(0, abs=0.015)
    slow = signal.lfilter([1], [1, -0.5], noise, axis=0)
    assert ranks.autocorrelation(slow) == pytest.approx(0.5, abs=0.02)
    assert ranks.autocorrelation(np.ones((ranks.DRAWS, 3))) == 1


def parameters(rng, label):
    params = {"topic_word": rng.dirichlet([0.5] * 4, 3), "topic_shape": rng.gamma(2, size=3)}
    params |= {"smoothing": rng.gamma(2), "shape_concentration": rng.gamma(2)}
    params |= {"scale_a": rng.gamma(9), "scale_b": rng.gamma(9)}
    if label == "NB-FTM":
        params["probability"] = rng.random(3)
    if label.startswith("DPFA"):
        shapes = {"weights_1": (3, 2), "bias_1": 3, "bias_2": 2}
        params |= {name: rng.normal(size=shape) for name, shape in shapes.items()}
    return {name: np.asarray(x)[None] for name, x in params.items()}


@given(st.integers(0, 1000), st.sampled_from(list(study.MODELS)), st.permutations(range(3)))
def test_quantities_ignore_how_topics_are_numbered(seed, label, order):
    rng = np.random.default_rng(seed)
    params, counts = parameters(rng, label), rng.poisson(1, (1, 5, 4))
    renumbered = {name: x[:, order] if x.shape[1:2] == (3,) else x for name, x in params.items()}
    before, after = (
        quantities.quantities(study.MODELS[label], x, counts) for x in (params, renumbered)
    )
    np.testing.assert_allclose(list(after.values()), list(before.values()))


@pytest.mark.parametrize("label", ["DPFA-SBN", "DPFA-RBM"])
def test_gate_patterns_match_the_priors_definitions(label):
    params = parameters(np.random.default_rng(0), label)
    gates, chances = quantities.gate_patterns(study.MODELS[label], params)
    above, (weights, bias, top) = binary_states(2), (params[x][0] for x in list(params)[-3:])
    logits = above @ weights.T + bias
    expected = np.exp(gates @ logits.T + above @ top).sum(1)
    if label == "DPFA-SBN":
        prior = stats.bernoulli.pmf(above, expit(top)).prod(1)
        expected = stats.bernoulli.pmf(gates[:, None], expit(logits)).prod(2) @ prior
    np.testing.assert_allclose(chances[0], expected / expected.sum())


def test_the_likelihoods_match_simulated_documents():
    rng, model, size = np.random.default_rng(0), study.MODELS["NB-FTM"], 100_000
    params = parameters(rng, "NB-FTM")
    shape, scale = params["topic_shape"][0], rng.beta(*model.scale, (size, 1))
    gates = rng.random((size, 3)) < params["probability"]
    counts = rng.poisson(rng.gamma(shape, scale / (1 - scale)) * gates @ params["topic_word"][0])

    patterns, chances = quantities.gate_patterns(model, params)
    pairs = quantities.pair_counts(counts[None])
    expected = quantities.word_pairs(chances, patterns[None] * shape, params["topic_word"])
    np.testing.assert_allclose(pairs / pairs.sum(), expected, rtol=0.06)
    lengths = np.arange(6)[:, None]
    log_prob = quantities.length_log_prob(model.scale, chances, (patterns @ shape)[None], lengths)
    np.testing.assert_allclose(np.exp(log_prob), np.bincount(counts.sum(1))[:6] / size, rtol=0.06)


def test_the_toy_study_passes_gibbs_catches_the_control_and_repeats_nothing(tmp_path, capsys):
    flags = ["--toy", "--out", str(tmp_path), "--work", str(tmp_path / "work")]
    main(study.__file__, study.tasks, study.publish, flags)
    results = json.loads((tmp_path / "results.json").read_text())
    smallest = {row["Method"]: row["Smallest p"] for row in results["uniformity"]}
    assert list(smallest) == list(study.METHODS)
    assert smallest[study.CONTROL] <= study.LEVEL < smallest["Gibbs"]
    assert 0.75 < results["coverage"][0]["Word pairs"] <= 1
    assert (tmp_path / "ranks.png").stat().st_size > 10_000
    tasks = json.loads((tmp_path / "manifest.json").read_text())["tasks"]
    for name in ("SGNHT: LDA", "BCDF: LDA"):
        settings = tasks[name]["settings"]
        assert settings["method"]["batch_size"] < settings["calibration"]["documents"]

    assert "Running" in capsys.readouterr().err
    main(study.__file__, study.tasks, lambda *_: None, flags)
    assert "Running" not in capsys.readouterr().err
