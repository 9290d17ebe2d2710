import dataclasses
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ppl_topics import ops
from ppl_topics.families.factor import conditionals, scales, sweep
from ppl_topics.families.factor.methods import gibbs
from ppl_topics.models import dpfa, lda, nb_ftm, pfa
from ppl_topics.models.hyperparameters import LearnedBeta
from ppl_topics.models.options import (
    DirichletRepeats,
    PoissonRepeats,
    Repeats,
    keywords,
    levels,
    regression,
)
from ppl_topics.models.priors import BetaBernoulli, sbn
from tests.families.factor.geweke import LIMIT, JointTest, check_kernel, with_options

STEPS = 60
SCALE, SMOOTHING, CONCENTRATION = (10, 8), (4, 5), (6, 5)
LEARNED = {"scale": SCALE, "smoothing": SMOOTHING, "shape_concentration": CONCENTRATION}
FIXED = {"scale": 0.6, "smoothing": 0.7, "shape_concentration": 1.3}


def with_learned_prior(model, each):
    return dataclasses.replace(model, scale=LearnedBeta(each))


MODELS = {
    "dpfa, three layers": dpfa((3, 2, 2), **LEARNED),
    "dpfa, student-t, beta top": dpfa((3, 2), weights="student-t", top_probability=(2, 3), **FIXED),
    "dpfa, one layer": with_learned_prior(dpfa(3, **FIXED), (16, 1.6)),
    "nb_ftm, options": with_learned_prior(with_options(nb_ftm, (-0.5, 0.5), **LEARNED), (40, 2)),
    "nb_ftm, sparse": nb_ftm(3, probability="sparse", **LEARNED | {"scale": 0.5, "smoothing": 0.7}),
    "pfa, learned": pfa(3, **LEARNED),
    "pfa, fixed scale": pfa(3, **FIXED | {"smoothing": SMOOTHING}),
    "lda, learned": lda(3, alpha=(3, 4), smoothing=SMOOTHING),
    "lda, fixed, options": with_options(lda, (-1.0, 0.7), alpha=0.6, smoothing=0.7),
}


@pytest.mark.slow
def test_the_jax_versions_keep_the_joint_distribution():
    with ops.use_backend("jax"):
        summary, score = JointTest(MODELS["dpfa, three layers"]).worst(STEPS // 4)
    assert score < LIMIT, summary


# A fault takes the real function, `on`, which is 1 when the fault is active, and the arguments.


def intensity_ignores_the_gates(real, on, key, streams, shape, local):
    return real(key, streams, shape, local._replace(units=(local.gates | on,)))


def allocation_ignores_the_words(real, on, key, batch, log_intensity, word_topic, **options):
    return real(key, batch, log_intensity, jnp.where(on, 1.0, word_topic), **options)


def revisits_ignore_the_gates(real, on, model, params, local, hold_gates, passes):
    return real(model, params, local, hold_gates | on, passes)


def open_gates_pay_half(real, on, model, params, local):
    return real(model, params | {"topic_shape": params["topic_shape"] * (1 - on / 2)}, local)


def scale_counts_closed_gates(real, on, key, batch, prior, shape, gates):
    return real(key, batch, prior, shape, gates | on)


def scale_counts_an_extra_token(real, on, key, batch, prior, shape, gates):
    return real(key, batch._replace(lengths=batch.lengths + on), prior, shape, gates)


def omega_ignores_its_tilt(real, on, key, tilt, streams):
    return real(key, tilt * (1 - on), streams)


def upper_units_swap_on_and_off(real, on, key, streams, units, prior_logits, **layer):
    layer["evidence"] *= 1 - 2 * on
    return real(key, streams, units, prior_logits, **layer)


def tables_count_one_seat_too_many(real, on, key, customers, concentration, streams=None):
    return real(key, customers, concentration + on * (streams is not None), streams)


def concentration_drops_the_logarithm(real, on, key, prior, rate, current, statistics):
    exposure = jnp.where(on, jnp.expm1(statistics.exposure), statistics.exposure)
    return real(key, prior, rate, current, statistics._replace(exposure=exposure))


def shapes_swap_rate_and_scale(real, on, key, shape, rate):
    return real(key, shape, jnp.where(on & (jnp.ndim(rate) == 1), 1 / rate, rate))


def smoothing_sees_no_repeats(real, on, key, prior, current, counts, *rest):
    return real(key, prior, current, jnp.where(on, jnp.minimum(counts, 1), counts), *rest)


def topics_add_one(real, on, key, smoothing, word_counts):
    return real(key, smoothing + on, word_counts)


def weights_double_their_precision(real, on, key, moments, precision, *rest):
    return real(key, moments, precision * (1 + on), *rest)


def weights_overshoot_from_zero(real, on, key, moments, precision, current, overshoot):
    return real(key, moments, precision, current * (1 - on), overshoot)


def precision_drops_the_half(real, on, key, weights):
    return real(key, weights * jnp.sqrt(1.0 + on))


def probability_swaps_on_and_off(real, on, self, key, params, moments):
    return real(self, key, params, jnp.where(on, moments[::-1], moments))


def weights_forget_their_proposal(real, on, forward, back):
    return real(forward, back) * (1 - on)


def weights_see_half_the_exposure(real, on, key, weights, shapes, data, hold):
    *moved, exposure = real(
        key, weights, shapes, data._replace(exposure=data.exposure / (1 + on)), hold
    )
    return *moved, exposure * (1 + on)


def shapes_keep_the_old_exposure(real, on, key, weights, shapes, data, hold):
    *moved, exposure = real(key, weights, shapes, data, hold)
    return *moved, jnp.where(on, data.exposure.sum(0), exposure)


def smoothing_takes_the_keywords_tables(real, on, key, counts, smoothing, extra):
    return real(key, counts, smoothing + on * extra, (1 - on) * extra)


def topics_forget_their_keywords(real, on, key, smoothing, word_counts):
    return real(key, jnp.where(on, jnp.min(smoothing), smoothing), word_counts)


def urns_are_twice_as_heavy(real, on, *arguments):
    return real(*arguments) + on * jnp.log(2.0)


def burstiness_sees_no_repeats(real, on, model, burstiness, lengths, mentions):
    return real(model, burstiness, lengths, jnp.where(on, lengths, mentions))


def burstiness_prior_counts_documents_twice(real, on, self, key, params, sums):
    return real(self, key, params, sums * (1 + on))


def scale_prior_swaps_a_and_b(real, on, key, prior, params, sums):
    return real(key, prior, params, jnp.where(on, sums[jnp.array([0, 2, 1])], sums))


def scale_prior_doubles_the_shapes(real, on, key, prior, params, lengths, totals, present):
    return real(key, prior, params, lengths, totals * (1 + on), present)


def scales_stay_under_the_new_prior(real, on, key, model, params, batch, local, present):
    params, moved = real(key, model, params, batch, local, present)
    return params, moved._replace(scale_logit=jnp.where(on, local.scale_logit, moved.scale_logit))


def levels_see_no_tables(real, on, key, shape, tables, rates):
    return real(key, shape, tables * (1 - on), rates)


def spread_sees_no_exposure(real, on, key, prior, current, tables, rates):
    return real(key, prior, current, tables, rates * (1 - on))


FAULTS = {
    "dpfa, one layer": [
        (scales, "draw_given_scales", scale_prior_swaps_a_and_b),
        (scales, "draw_given_lengths", scale_prior_doubles_the_shapes),
        (gibbs, "_draw_scales", scales_stay_under_the_new_prior),
    ],
    "nb_ftm, options": [
        (regression, "log_proposal_ratio", weights_forget_their_proposal),
        (regression, "step", shapes_keep_the_old_exposure),
        (keywords, "smoothing_tables", smoothing_takes_the_keywords_tables),
        (conditionals, "draw_topic_word", topics_forget_their_keywords),
        (PoissonRepeats, "log_concentration", urns_are_twice_as_heavy),
        (PoissonRepeats, "log_likelihood", burstiness_sees_no_repeats),
        (Repeats, "draw_parameters", burstiness_prior_counts_documents_twice),
    ],
    "lda, fixed, options": [
        (levels, "draw_multipliers", levels_see_no_tables),
        (levels, "draw_spread", spread_sees_no_exposure),
        (regression, "step", weights_see_half_the_exposure),
        (DirichletRepeats, "log_concentration", urns_are_twice_as_heavy),
        (DirichletRepeats, "log_likelihood", burstiness_sees_no_repeats),
    ],
    "dpfa, three layers": [
        (sweep, "draw_log_intensity", intensity_ignores_the_gates),
        (ops, "allocate", allocation_ignores_the_words),
        (sweep, "topic_urn", revisits_ignore_the_gates),
        (sweep, "unused_evidence", open_gates_pay_half),
        (scales, "draw_logit", scale_counts_closed_gates),
        (ops, "polya_gamma", omega_ignores_its_tilt),
        (ops, "update_layer", upper_units_swap_on_and_off),
        (ops, "tables", tables_count_one_seat_too_many),
        (conditionals, "draw_shape_concentration", concentration_drops_the_logarithm),
        (conditionals, "gamma", shapes_swap_rate_and_scale),
        (conditionals, "draw_smoothing", smoothing_sees_no_repeats),
        (conditionals, "draw_topic_word", topics_add_one),
        (sbn, "draw_coefficients", weights_double_their_precision),
        (sbn, "draw_coefficients", weights_overshoot_from_zero),
    ],
    "dpfa, student-t, beta top": [
        (sbn, "draw_precision", precision_drops_the_half),
        (BetaBernoulli, "draw_parameters", probability_swaps_on_and_off),
    ],
    "lda, learned": [(scales, "draw_logit", scale_counts_an_extra_token)],
}
assert set(FAULTS) <= set(MODELS)


@pytest.mark.parametrize("name", MODELS)
def test_the_kernel_keeps_the_joint_distribution_and_no_broken_one_does(name, monkeypatch):
    check_kernel(MODELS[name], FAULTS.get(name, []), STEPS, monkeypatch)


@pytest.mark.slow
def test_visits_to_parts_of_a_wide_net_keep_the_joint_distribution(monkeypatch):
    faults = [(ops, "update_layer", upper_units_swap_on_and_off)]
    model = dpfa((3, 3, 2), weights="student-t", **FIXED)
    check_kernel(model, faults, STEPS, monkeypatch, gibbs.NetScan(every=1, width=1))


def test_a_parts_weights_are_centred_on_their_mean_given_the_other_weights():
    """Four documents say too little about weights for the joint test to see the offset."""
    rng, net, visited, free = np.random.default_rng(0), sbn.BeliefNet((3, 5)), [4, 0], [4, 0, 5]
    units = tuple(jnp.asarray(rng.random((50, size)) < 0.5) for size in net.layers)
    omegas = [jnp.float32(rng.gamma(2, 0.1, layer.shape)) for layer in units]
    before = np.float32(rng.normal(size=(3, 6)))
    params = {"weights_1": before[:, :5], "bias_1": before[:, 5], "bias_2": np.zeros(5, "f")}
    # An overshoot of 1 has no noise: it reflects the current value in the conditional mean.
    draw = jax.jit(partial(net.draw_part, present=None, overshoot=1.0))
    drawn = draw(jax.random.key(0), params, units, omegas, part={1: jnp.array(visited)})
    after, inputs = np.c_[drawn["weights_1"], drawn["bias_1"]], np.c_[units[1], np.ones(50)]
    np.testing.assert_array_equal(after[:, 1:4], before[:, 1:4])
    centre = (before + after) / 2
    gradient = (units[0] - 0.5 - omegas[0] * (inputs @ centre.T)).T @ inputs - centre
    np.testing.assert_allclose(np.asarray(gradient)[:, free], 0, atol=1e-3)


@pytest.mark.parametrize("size", [5, 8, 9])
def test_visits_go_round_a_wide_layer_and_take_a_narrow_one_whole(size):
    parts = [sbn.BeliefNet((3, size, 4)).part(visit, 4) for visit in range(7, 10)]
    assert all(list(part) == [1] and len(set(part[1].tolist())) == 4 for part in parts)
    assert {unit for part in parts for unit in part[1].tolist()} == set(range(size))
