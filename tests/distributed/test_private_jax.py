import pytest
from jax._src.lib import _jax

import ppl_topics as pt
from ppl_topics.distributed import connecting


def test_losing_jaxs_private_setting_is_refused_before_anything_listens_elsewhere(monkeypatch):
    registered = []
    monkeypatch.setattr(
        connecting, "register_backend_factory", lambda *x, **_: registered.append(x)
    )
    monkeypatch.setattr("jax._src.distributed.global_state.client", object())
    monkeypatch.delattr(_jax, "make_gloo_tcp_collectives")
    with pytest.raises(pt.InputError, match="might listen on a public address"):
        connecting._sum_through("127.0.0.1")
    assert not registered
