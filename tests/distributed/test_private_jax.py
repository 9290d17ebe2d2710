import pytest
from jax._src.lib import _jax

import ppl_topics as pt
from ppl_topics.distributed import connecting


def test_losing_jaxs_private_setting_warns_and_leaves_its_default(monkeypatch):
    registered = []
    monkeypatch.setattr(
        connecting, "register_backend_factory", lambda *x, **_: registered.append(x)
    )
    monkeypatch.setattr("jax._src.distributed.global_state.client", object())
    monkeypatch.delattr(_jax, "make_gloo_tcp_collectives")
    with pytest.warns(pt.TopicsWarning, match="machine's name resolves to"):
        connecting._sum_through("127.0.0.1")
    assert not registered
