import signal

import numpyro  # noqa: F401  (before ArviZ, which would register it lazily)
import pytest
from hypothesis import settings

import ppl_topics as pt
from ppl_topics import ops
from tests import quick_random
from tests.planted import planted

# A background job inherits an order to ignore Ctrl-C, which some tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)

quick_random.install()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=["tuned", "jax"])
def backend(request):
    with ops.use_backend(request.param):
        assert ops.backend_name() == request.param
        yield request.param


@pytest.fixture(scope="session")
def truth():
    return planted()


@pytest.fixture(scope="session")
def planted_fit(truth):
    """Tests that use this model and corpus share its compiled code."""
    lengths = {"num_chains": 3, "num_warmup": 500, "num_samples": 200, "thinning": 5}
    return pt.fit(truth.model, truth.corpus, **lengths, progress_bar=False)
