"""SGNHT as a general kernel, against exact posteriors, NUTS and BlackJAX."""

import arviz as az
import blackjax
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import MCMC, NUTS, init_to_median, init_to_sample
from scipy import stats

import ppl_topics as pt
from ppl_topics.inference import SGNHT
from ppl_topics.samplers import thermostat_checks

pytestmark = pytest.mark.filterwarnings("error::ppl_topics.TopicsWarning")

RNG = np.random.default_rng(0)
HEIGHTS, EVENTS, COLOURS = RNG.normal(1, 1, 200), RNG.poisson(0.3, 200), RNG.choice(3, 200)
FEATURES = RNG.normal(size=(500, 3)).astype(np.float32)
LABELS = RNG.random(500) < 1 / (1 + np.exp(-FEATURES @ [1.0, -2.0, 0.5]))


def run(kernel, warmup, samples, chains=1, **options):
    method = "vectorized" if chains > 1 else "sequential"
    lengths = {"num_warmup": warmup, "num_samples": samples, "num_chains": chains}
    mcmc = MCMC(kernel, **lengths, chain_method=method, progress_bar=False)
    mcmc.run(jax.random.key(0), **options)
    jax.block_until_ready(mcmc.get_samples())
    return mcmc


def assert_matches(draws, mean, sd, bias=0.02):
    """Within four Monte Carlo errors, plus `bias` standard deviations for the step size."""
    draws = np.asarray(draws, float)
    mean_error, sd_error = (az.mcse(draws, method=m).item() for m in ("mean", "sd"))
    assert mean_error < 0.06 * sd, "too few effective draws to tell"
    assert abs(draws.mean() - mean) < 4 * mean_error + bias * sd
    assert abs(draws.std() - sd) < 4 * sd_error + bias * sd


def conjugate():
    mean = numpyro.sample("mean", dist.Normal())
    rate = numpyro.sample("rate", dist.Gamma(2.0, 1.0))
    shares = numpyro.sample("shares", dist.Dirichlet(jnp.ones(3)))
    numpyro.deterministic("wait", 1 / rate)
    with numpyro.plate("data", 200, subsample_size=50) as rows:
        numpyro.deterministic("residual", jnp.array(HEIGHTS)[rows] - mean)
        numpyro.sample("height", dist.Normal(mean), obs=jnp.array(HEIGHTS)[rows])
        numpyro.sample("events", dist.Poisson(rate), obs=jnp.array(EVENTS)[rows])
        numpyro.sample("colour", dist.Categorical(shares), obs=jnp.array(COLOURS)[rows])


@pytest.mark.parametrize("integrator", ["splitting", "euler"])
def test_conjugate_posteriors_from_minibatches(integrator):
    steps = {"mean": 0.007, "rate": 0.012, "shares": 0.012}
    mcmc = run(SGNHT(conjugate, steps, integrator=integrator), 4000, 20_000, chains=2)
    draws = mcmc.get_samples(group_by_chain=True)

    assert set(draws) == {"mean", "rate", "shares", "wait"}
    assert_matches(draws["mean"], HEIGHTS.sum() / 201, 201**-0.5)
    rate = stats.gamma(2 + EVENTS.sum(), scale=1 / 201)
    assert_matches(draws["rate"], rate.mean(), rate.std())
    share = stats.beta(1 + (COLOURS == 0).sum(), 2 + (COLOURS != 0).sum())
    assert_matches(draws["shares"][..., 0], share.mean(), share.std())

    recorded = az.from_numpyro(mcmc, log_likelihood=False)["sample_stats"]
    np.testing.assert_allclose(recorded["temperature"].mean(["chain", "draw"]), 1, atol=0.1)
    level, drift = recorded["thermostat"].values, recorded["drift"].values
    np.testing.assert_allclose(drift - drift[:, :1], level - level[:, :1], atol=0.01)
    np.testing.assert_allclose(recorded["friction"], level * list(steps.values()), rtol=1e-4)


def test_the_jacobian_is_right_where_it_matters():
    def prior_only():
        numpyro.sample("p", dist.Beta(2.0, 1.0))

    draws = run(SGNHT(prior_only, 0.1), 500, 60_000).get_samples(group_by_chain=True)
    assert_matches(draws["p"], 2 / 3, 18**-0.5)


def logistic(batch=None):
    weights = numpyro.sample("weights", dist.Normal(0, 2).expand([3]).to_event(1))
    with numpyro.plate("data", 500, subsample_size=batch) as rows:
        logits = jnp.array(FEATURES)[rows] @ weights
        numpyro.sample("label", dist.Bernoulli(logits=logits), obs=jnp.array(LABELS)[rows])


@pytest.mark.slow
def test_logistic_regression_agrees_with_nuts_even_from_a_poor_start():
    exact = run(NUTS(logistic), 300, 6000).get_samples()["weights"]
    start = {"weights": jnp.array([-25.0, 25.0, 25.0])}
    mcmc = run(SGNHT(logistic, 0.01), 4000, 40_000, batch=100, init_params=start)
    draws = mcmc.get_samples(group_by_chain=True)["weights"]
    for j in range(3):
        assert_matches(draws[..., j], exact[:, j].mean(), exact[:, j].std(), bias=0.06)


@pytest.mark.parametrize("strategy", [init_to_sample, init_to_median])
def test_each_chain_starts_at_its_own_point(strategy):
    kernel, keys = SGNHT(logistic, init_strategy=strategy), jax.random.split(jax.random.key(0), 3)
    starts = kernel.init(keys, 0, None, (), {"batch": 100}).z["weights"]
    assert len(np.unique(starts)) == starts.size == 9


def noisy_normal(noise):
    """A standard normal whose gradient has Gaussian noise with these standard deviations."""

    def model():
        x = numpyro.sample("x", dist.Normal().expand([2]).to_event(1))
        numpyro.factor(
            "noise", x @ (jnp.array(noise) * jax.random.normal(numpyro.prng_key(), (2,)))
        )

    return model


def test_unequal_noise_needs_a_thermostat_for_each_coordinate():
    def draws(thermostat):
        kernel = SGNHT(noisy_normal([0.0, 14.0]), 0.04, thermostat=thermostat)
        return run(kernel, 4000, 200_000).get_samples(group_by_chain=True)["x"]

    several, single = draws("coordinate"), draws("single")
    for j in range(2):
        assert_matches(several[..., j], 0, 1)
    # One friction, 2.96, serves coordinates that need 1 and 4.92.
    np.testing.assert_allclose(single.var(axis=(0, 1)), [1 / 2.96, 4.92 / 2.96], rtol=0.15)


def test_the_single_thermostat_follows_blackjax():
    """Without noise the paths coincide, since a linear density has one gradient everywhere."""
    slope = jnp.array([0.5, -2.0, 1.0])

    def tilted():
        x = numpyro.sample("x", dist.ImproperUniform(dist.constraints.real, (), (3,)))
        numpyro.factor("tilt", x @ slope)

    kernel = SGNHT(tilted, 0.01, diffusion=1e-20, integrator="euler", thermostat="single")
    ours = kernel.init(jax.random.key(0), 0, None, (), {})
    peer = blackjax.sgnht(lambda x, _: slope, alpha=0.0)
    theirs = peer.init(ours.z["x"], jax.random.key(0), 0.0)._replace(momentum=ours.momentum["x"])
    step = jax.jit(lambda state: kernel.sample(state, (), {}))
    for _ in range(30):
        ours, theirs = step(ours), peer.step(jax.random.key(0), theirs, None, 0.01)
    for found, expected in zip((ours.z, ours.momentum, ours.xi), theirs, strict=True):
        np.testing.assert_allclose(found["x"], expected, atol=1e-5)


def test_the_single_thermostat_has_blackjax_s_equilibrium():
    noise, peer = jnp.array([3.0, 9.0]), blackjax.sgnht(lambda x, shock: shock - x, alpha=1.0)

    def step(state, keys):
        state = peer.step(keys[0], state, noise * jax.random.normal(keys[1], (2,)), 0.02)
        return state, (state.position, state.xi)

    start = peer.init(jnp.zeros(2), jax.random.key(0), 2.0)
    positions, xi = jax.lax.scan(step, start, jax.random.split(jax.random.key(1), (200_000, 2)))[1]
    kernel = SGNHT(noisy_normal(noise), 0.02, integrator="euler", thermostat="single")
    ours = run(kernel, 2000, 200_000)
    np.testing.assert_allclose(ours.get_samples()["x"].std(0), positions.std(0), rtol=0.08)
    np.testing.assert_allclose(ours.get_extra_fields()["thermostat"].mean(), xi.mean(), rtol=0.08)


def test_a_divergence_stops_the_run_and_names_the_site():
    def stiff():
        numpyro.sample("calm", dist.Normal())
        numpyro.sample("stiff", dist.Normal(0, 1e-3))

    with pytest.raises(Exception, match=r"diverged at step \d+: site 'stiff' stopped.*step_size"):
        run(SGNHT(stiff, 0.1, integrator="euler"), 100, 100)


@pytest.mark.parametrize(
    ("noise", "step_size", "warmup", "cause"),
    [(300.0, 0.003, 0, "kinetic temperature of 'x'"), (60.0, 0.05, 2000, "friction on 'x'")],
)
def test_a_doubtful_run_warns(noise, step_size, warmup, cause):
    with pytest.warns(pt.TopicsWarning, match=cause):
        run(SGNHT(noisy_normal([noise] * 2), step_size), warmup, 1000)


def test_drift_is_reported_even_when_the_temperature_looks_right():
    block = {"size": 100, "duration": 500, "integrator": "splitting", "friction": 0.1}
    check = thermostat_checks.problem
    assert "still drift: from 10 to 30" in check(
        "w", **block, temperature=1.04, thermostat=30, drift=20
    )
    assert check("w", **block, temperature=1.0, thermostat=30, drift=1) is None


def discrete():
    numpyro.sample("coin", dist.Bernoulli(0.5))


def local_latent():
    with numpyro.plate("data", 10, subsample_size=2):
        numpyro.sample("effect", dist.Normal())


@pytest.mark.parametrize(
    ("model", "step_size", "cause"),
    [
        (discrete, 0.1, "'coin' is discrete"),
        (local_latent, 0.1, "'effect' is latent inside a subsampled plate"),
        (conjugate, {"mean": 0.1, "rate": 0.1}, "no entry for 'shares'"),
        (logistic, {"weight": 0.1}, "did you mean 'weights'"),
        (logistic, -1, "step_size must be a positive number"),
    ],
)
def test_what_cannot_be_sampled_is_refused(model, step_size, cause):
    with pytest.raises(pt.InputError, match=cause):
        run(SGNHT(model, step_size), 1, 1)
