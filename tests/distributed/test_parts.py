"""Layouts, checkpoint folders and mistakes, in this one process."""

import socket

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics.distributed import checkpoints, connect, fit
from ppl_topics.distributed.checkpoints import CheckpointFolder
from ppl_topics.distributed.methods import ShardedGibbs, ShardedSgnht
from ppl_topics.distributed.shards import device_batch
from ppl_topics.runtime.batches import training_batch
from ppl_topics.runtime.minibatches import steps_per_pass


def documents_of(batch):
    rows = zip(batch.starts, batch.lengths, batch.streams.tolist(), strict=True)
    return [(batch.words[start : start + size].tolist(), stream) for start, size, stream in rows]


@given(st.integers(1, 60), st.integers(1, 9), st.none() | st.integers(1, 70))
def test_every_document_is_on_one_device_with_its_own_stream(documents, devices, batch_size):
    corpus = pt.Corpus(np.random.default_rng(documents).poisson(0.7, (documents, 4)))
    method = ShardedSgnht(batch_size) if batch_size else ShardedGibbs()
    rows = method.placement(documents, devices).rows

    parts = [documents_of(device_batch(corpus, rows * i, rows)) for i in range(devices)]

    held = [document for part in parts for document in part]
    assert {len(part) for part in parts} == {rows}
    assert held[:documents] == documents_of(training_batch(corpus.counts))
    assert not any(words for words, _ in held[documents:])
    assert rows % (steps_per_pass(documents, batch_size) if batch_size else 1) == 0


def test_a_failed_save_keeps_the_last_file_and_a_good_one_replaces_only_that(tmp_path):
    def full_disk(_):
        raise OSError("No space left")

    folder = CheckpointFolder(tmp_path, {})
    (tmp_path / "notes.txt").touch()
    assert folder.latest() is None
    folder.replace(5, lambda file: file.touch())
    with pytest.raises(pt.InputError, match="No space left"):
        folder.replace(7, full_disk)
    assert folder.latest().name.endswith("step-5.npz")
    folder.replace(9, lambda file: file.touch())
    assert set(tmp_path.iterdir()) == {folder.latest(), tmp_path / "notes.txt"}


def test_a_folder_that_cannot_be_resumed_is_not_started_over(tmp_path, monkeypatch):
    folder = CheckpointFolder(tmp_path, {})
    folder.replace(5, lambda file: file.touch())
    monkeypatch.setattr(checkpoints, "exchange", lambda own: [own, []])
    with pytest.raises(pt.InputError, match="host 0: 5; host 1: none"):
        folder.latest()
    (tmp_path / "host-3-of-8x1.step-5.npz").touch()
    with pytest.raises(pt.InputError, match="a run on 8x1"):
        folder.latest()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (pt.models.lda(2), {"method": "bcdf"}, "one device only"),
        (pt.models.rsm(2), {}, "one device only"),
        (pt.models.dpfa((2, 2), prior="rbm"), {"prior_chains": "cd"}, "persistent"),
        (pt.models.lda(2), {"num_chain": 2}, "did you mean 'num_chains'"),
    ],
)
def test_what_cannot_be_sharded_is_refused(truth, model, options, message):
    with pytest.raises(pt.InputError, match=message):
        fit(model, truth.corpus, **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Give all of"),
        (("127.0.0.1:{port}", 2), "Give all of"),
        (("127.0.0.1:{port}", 2, 2), "from 0 to 1"),
        (("127.0.0.1", 2, 1), "an address and a port"),
        (("127.0.0.1:{port}", 2, 0), "a port that is free"),
    ],
)
def test_a_wrong_launch_is_refused(monkeypatch, arguments, message):
    monkeypatch.delenv("SLURM_STEP_NODELIST", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        filled = [x.format(port=port) if isinstance(x, str) else x for x in arguments]
        with pytest.raises(pt.InputError, match=message):
            connect(*filled)
