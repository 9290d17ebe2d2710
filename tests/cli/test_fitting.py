from pathlib import Path

import pytest

import ppl_topics as pt
from ppl_topics.cli import demo


class NotSampledError(Exception):
    """Carries the arguments that sampling would have had."""


@pytest.fixture
def no_sampling(monkeypatch):
    def stop(model, corpus, **arguments):
        raise NotSampledError(model, corpus, arguments)

    monkeypatch.setattr(pt, "fit", stop)


@pytest.fixture
def planned(run, posts, no_sampling):
    def plan(flags):
        with pytest.raises(NotSampledError) as stopped:
            run("fit", posts, "--out", "fit.nc", *flags.split())
        return stopped.value.args

    return plan


def test_the_saved_fit_has_the_given_settings(fit_file):
    fit = pt.load(fit_file)
    assert fit.model == pt.models.lda(2)
    given = {"num_chains": 2, "num_warmup": 40, "num_samples": 10, "seed": 3}
    assert given.items() <= fit.settings.items()


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ("", pt.models.dpfa()),
        ("--layers 8-4-2 --prior sbn", pt.models.dpfa((8, 4, 2))),
        ("--topics 10", pt.models.dpfa((10, 5))),
        ("--model LDA --layers 7", pt.models.lda(7)),
        ("--model nb-ftm --topics 7", pt.models.nb_ftm(7)),
        ("--bursty --prevalence party+year", pt.models.dpfa(bursty=True, prevalence="party+year")),
        (
            "--keywords wet=rain,snow --keywords fruit=fig --keywords wet=fog",
            pt.models.dpfa(keywords={"wet": ["rain", "snow", "fog"], "fruit": ["fig"]}),
        ),
    ],
)
def test_flags_choose_the_model(planned, flags, model):
    assert planned(flags)[0] == model


def test_flags_override_a_spec(planned):
    Path("a.toml").write_text(
        '[model]\nname = "dpfa"\nlayers = [8, 4]\nscale = 0.5\n[fit]\nnum_chains = 1\nseed = 5\n'
    )
    model, corpus, arguments = planned(
        "--spec a.toml --topics 6 --seed 0 --checkpoint run.ckpt --log-counts"
    )
    assert model == pt.models.dpfa((6, 4), scale=0.5)
    assert corpus.counts.max() == 2
    expected = {"num_chains": 1, "seed": 0, "checkpoint": Path("run.ckpt"), "progress_bar": True}
    assert arguments == expected


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--out taken.nc", "already exists"),
        ("--out absent/fit.nc", "does not exist"),
        ("--out .", "is a folder"),
        ("--out taken.nc --overwrite --metadata taken.nc", "another purpose"),
        ("--out a.nc --checkpoint a.nc", "another purpose"),
        ("--out a.nc --model dfpa", "did you mean 'dpfa'"),
        ("--out a.nc --model lda --spec a.toml", "not both"),
        ("--out a.nc --layers big", "128-64-32"),
        ("--out a.nc --layers 8-0", "at least 1"),
        ("--out a.nc --model lda --layers 8-4", "layers"),
        ("--out a.nc --keywords rain,snow", "health=doctor,hospital"),
        ("--out a.nc --model rsm --bursty", "rsm does not support bursty"),
        ("--out a.nc --model nhdp --prevalence year", "nhdp does not support prevalence"),
    ],
)
def test_mistakes_are_found_before_sampling(run, posts, no_sampling, flags, cause):
    Path("taken.nc").write_text("precious")
    assert cause in run("fit", posts, *flags.split()).mistake
    assert Path("taken.nc").read_text() == "precious"


def test_the_demo_beats_the_unigram_model_and_runs_twice(run, monkeypatch):
    small = pt.datasets.state_of_the_union(min_words=1).take(slice(None, None, 8))
    monkeypatch.setattr(pt.datasets, "state_of_the_union", lambda min_words: small)
    monkeypatch.setattr(demo, "SAMPLING", {"num_chains": 1, "num_warmup": 60, "num_samples": 20})
    first = run("demo", "--out", "new/folder")
    assert first.out.startswith("topic  share  chains  top words\n")
    assert "Warning" not in first.err
    assert first.out.endswith("/new/folder/report.html\n")
    assert "By <bdi>party</bdi>" in Path("new/folder/report.html").read_text("utf-8")
    monkeypatch.setattr(pt.Fit, "report", lambda _, path, **options: path.touch())  # to save time
    second = run("demo", "--out", "new/folder", "--json").json
    assert f"Held-out perplexity: {second['perplexity']:.1f}" in first.out
    assert second["perplexity"] < second["unigram_perplexity"]
    made = sorted(path.name for path in Path("new/folder").iterdir())
    assert made == [
        *(f"fit{n}{x}.nc" for n in ("-2", "") for x in (".documents", "")),
        "report-2.html",
        "report.html",
    ]


def test_a_fit_is_kept_if_its_name_is_taken_while_it_runs(run, posts, fit_file, monkeypatch):
    def slow_fit(*_, **__):
        Path("out.nc").write_text("theirs")
        return pt.load(fit_file)

    monkeypatch.setattr(pt, "fit", slow_fit)
    assert "kept as out-2.nc" in run("fit", posts, "--out", "out.nc").mistake
    assert Path("out.nc").read_text() == "theirs"
    assert pt.load("out-2.nc").idata.equals(pt.load(fit_file).idata)
    assert "other.documents.nc" in run("fit", posts, "--out", "other.nc").err
    assert "also uses" in run("report", "other.nc", "--out", "other.documents.nc").mistake
