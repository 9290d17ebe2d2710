"""Two real processes on 127.0.0.1, each with two devices, against `pt.fit` in this one."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
import xarray as xr

import ppl_topics as pt
from ppl_topics.families.registry import from_settings
from tests.distributed import worker
from tests.economy import unshared_environment
from tests.planted import planted

DOCUMENTS = 37  # so the fourth device has 7 documents and 3 rows of padding
GROUPS = ("posterior", "step_stats", "documents", "training_data")


def launch(scene, folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        coordinator = f"127.0.0.1:{free.getsockname()[1]}"
    inherited = unshared_environment()
    environment = {name: x for name, x in inherited.items() if "_proxy" not in name.lower()} | {
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": "2",
        "JAX_COMPILATION_CACHE_DIR": str(folder / "compiled"),  # using it would hang a restart
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "PPL_TOPICS_THREADS": "1",
    }
    with ExitStack() as stack:
        processes = []
        for host in "01":
            out, err = (stack.enter_context((folder / f"{s}{host}").open("w")) for s in "oe")
            command = [sys.executable, "-m", worker.__name__, scene, coordinator, host]
            processes.append(
                subprocess.Popen(command, cwd=folder, env=environment, stdout=out, stderr=err)
            )
            stack.callback(processes[-1].kill)
        statuses = [process.wait(timeout=300) for process in processes]
    out, err = ([(folder / f"{s}{host}").read_text() for host in "01"] for s in "oe")
    return SimpleNamespace(statuses=statuses, out=out, err=err)


def write_inputs(folder):
    corpus = planted(DOCUMENTS).corpus
    corpus = pt.Corpus(corpus.counts, corpus.vocabulary, {"year": range(DOCUMENTS)}, corpus.ids)
    pt.store_corpus(corpus, folder / "store.h5ad")
    tables = {"model": dict(worker.MODEL), "fit": worker.GIBBS | {"checkpoint_seconds": 0}}
    tables["model.keywords"] = tables["model"].pop("keywords")
    (folder / "spec.toml").write_text(
        "".join(
            f"[{title}]\n" + "".join(f"{name} = {json.dumps(x)}\n" for name, x in table.items())
            for title, table in tables.items()
        )
    )
    return corpus


def notes(folder, name):
    return [json.loads((folder / f"{name}-{host}.json").read_text()) for host in "01"]


def check_same_fit(found, expected, rtol):
    assert found.settings == expected.settings
    assert set(found.idata.children) == set(expected.idata.children)
    for group in set(GROUPS) & set(expected.idata.children):
        ours, theirs = (fit.idata[group].to_dataset() for fit in (found, expected))
        xr.testing.assert_allclose(ours, theirs, rtol=rtol, atol=rtol / 100)


def check_same_start(found, expected):
    """Rounding may part the chains later in so long a run."""
    assert found.idata["support"].attrs["runs"] == expected.idata["support"].attrs["runs"] >= 4
    first = (fit.idata["step_stats"].to_dataset().isel(step=slice(5)) for fit in (found, expected))
    xr.testing.assert_allclose(*first, rtol=1e-3)


def check_agreement(seen):
    assert [host["spans"] for host in seen] == [[[0, 10], [10, 20]], [[20, 30], [30, 40]]]
    for host in seen:
        assert "differ in seed: 0 on host 0, and 1 on host 1" in host["other seed"]
        assert "Cannot make the folder no/such/folder" in host["one mistake"]
        assert f"Interrupted after {worker.INTERRUPT_AT} of 10" in " ".join(host["interrupted"])
        assert "drawn different globals" in host["parted"]
    assert seen[0]["one mistake"].startswith("On host 1: ")


@pytest.mark.filterwarnings("ignore::ppl_topics.TopicsWarning")  # of so short a warm-up
@pytest.mark.skipif(sys.platform == "win32", reason="JAX has no CPU collectives there")
@pytest.mark.slow
def test_two_hosts_match_one_and_survive_a_death(tmp_path):
    """One test, since parallel workers would each repeat a fixture's launches."""
    corpus, model = write_inputs(tmp_path), from_settings(worker.MODEL)
    methods = {"gibbs": worker.GIBBS, "sgnht": worker.SGNHT}
    alone = {name: pt.fit(model, corpus, progress_bar=False, **x) for name, x in methods.items()}

    first = launch("first", tmp_path)

    assert first.statuses == [1, -signal.SIGKILL], "\n".join(first.err)
    for name, expected in alone.items():
        check_same_fit(pt.load(tmp_path / f"{name}.nc"), expected, rtol=1e-3)
    check_same_start(pt.load(tmp_path / "consensus.nc"), pt.fit(model, corpus, **worker.CONSENSUS))
    check_agreement(notes(tmp_path, "seen"))
    assert first.err[0].splitlines()[-1].startswith("Error: Host 0 lost contact with another host")
    assert not (tmp_path / "resumed.nc").exists()

    second = launch("second", tmp_path)

    assert second.statuses == [0, 0], "\n".join(second.err)
    assert {*notes(tmp_path, "start")} in ({worker.DIE_AT - 2}, {worker.DIE_AT - 1})
    check_same_fit(pt.load(tmp_path / "resumed.nc"), pt.load(tmp_path / "gibbs.nc"), rtol=0)
    assert (json.loads(second.out[0])["out"], second.out[1]) == ("resumed.nc", "")
    # A death just before a write can leave its scratch folder, with nothing in it.
    files = filter(Path.is_file, (tmp_path / "saved").rglob("*"))
    kept = sorted(file.name for file in files if file.stat().st_size)
    assert kept == [f"host-{host}-of-2x2.step-10.npz" for host in "01"]
