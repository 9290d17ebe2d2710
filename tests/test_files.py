import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics import files
from ppl_topics.results.record import training_corpus

FIXTURES = Path(__file__).parent / "fixtures"


def test_a_file_that_appears_during_a_write_is_kept_and_so_is_the_new_one(tmp_path):
    path = tmp_path / "a.txt"
    with (  # noqa: PT012
        pytest.raises(OSError, match="kept as") as raised,
        files.atomic_write(path, overwrite=False) as scratch,
    ):
        scratch.write_text("ours")
        path.write_text("theirs")
    (kept,) = set(tmp_path.iterdir()) - {path}
    assert (path.read_text(), kept.read_text()) == ("theirs", "ours")
    assert str(kept) in raised.value.strerror


def test_a_write_removes_only_the_scratch_files_that_are_abandoned(tmp_path):
    with files.scratch_beside(tmp_path / "a") as live:
        others = [tmp_path / f".{host * 8}-{'0' * 12}.partial" for host in "01"]
        for folder in others:
            shutil.copytree(live.parent, folder)
        for part in [others[0], *others[0].iterdir()]:
            os.utime(part, (0, 0))
        files.check_writable(tmp_path / "b", overwrite=False)
        assert set(tmp_path.iterdir()) == {live.parent, others[1]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, fit = tmp_path_factory.mktemp("saved"), pt.load(FIXTURES / "fit-v1-options.nc")
    fit.save(folder / "fit.nc")
    pt.store_corpus(training_corpus(fit), folder / "store.h5ad")
    return folder


def contents(path):
    if path.suffix == ".nc":
        return pt.load(path.with_name("fit.nc")).idata.attrs
    corpus = pt.CorpusStore(path).load()
    table = pd.DataFrame(corpus.counts.toarray(), corpus.ids, corpus.vocabulary)
    return table.to_csv(), corpus.metadata.to_csv(), corpus.texts, corpus.text_settings


@pytest.mark.parametrize("name", ["fit.nc", "fit.documents.nc", "store.h5ad"])
@settings(max_examples=10)
@given(data=st.data())
def test_a_flipped_bit_is_an_error_unless_it_is_never_read(name, folder, data):
    path = folder / name
    sound = path.read_bytes()
    damaged = bytearray(sound)
    place = data.draw(st.integers(0, len(sound) - 1) | st.integers(-50, 50))
    damaged[place] ^= 1 << data.draw(st.integers(0, 7))
    path.write_bytes(damaged)
    try:
        found = contents(path)
    except pt.InputError as error:
        found = str(error)
    path.write_bytes(sound)
    if isinstance(found, str):
        assert "damaged" in found or "is not a store" in found
    else:
        assert (path.suffix, found) == (".h5ad", contents(path))
