import jax
import pytest

import ppl_topics as pt
from ppl_topics.api import matching
from ppl_topics.corpus.counting import Counting
from tests.known import lda_fit

EXHAUSTED = jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating 9 bytes.")


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize("error", [MemoryError(), EXHAUSTED])
def test_running_out_of_memory_names_the_call_and_the_fix(error, monkeypatch, tmp_path):
    monkeypatch.setattr(matching, "matched", failing(error))
    monkeypatch.setattr(Counting, "count", failing(error))
    with pytest.raises(MemoryError, match="in transform: give fewer documents"):
        lda_fit().transform(["w1"])
    with pytest.raises(MemoryError, match=r"in read_corpus: .*store_corpus"):
        pt.read_corpus(["rain"])
    with pytest.raises(MemoryError, match="in store_corpus: give CSV"):
        pt.store_corpus(["rain"], tmp_path / "a.h5ad")


def test_another_failure_is_left_as_it_is(monkeypatch):
    monkeypatch.setattr(matching, "matched", failing(RuntimeError("something else")))
    with pytest.raises(RuntimeError, match=r"^something else"):
        lda_fit().transform(["w1"])
