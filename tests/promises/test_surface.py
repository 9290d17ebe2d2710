"""A program written against the last release keeps working.

scripts/record_release.py recorded what that release accepted. Anything may be added to it.
"""

import ast
import inspect
import json
from pathlib import Path

import pytest
import typer

import ppl_topics as pt
from ppl_topics import ops
from ppl_topics.cli import main
from ppl_topics.cli.app import app

FIXTURES = Path(__file__).parents[1] / "fixtures"
SURFACE = json.loads((FIXTURES / "release-surface.json").read_text("utf-8"))


def assert_accepts(function, released):
    """Each argument goes where it went, by position and by name, and no new one is required."""
    old = ast.parse(f"def _{released}: ...").body[0].args
    signature, positional = inspect.signature(function), [each.arg for each in old.args]
    keywords = dict(zip((each.arg for each in old.kwonlyargs), old.kw_defaults, strict=True))
    required = positional[: len(positional) - len(old.defaults)]
    required += [name for name, default in keywords.items() if default is None]

    assert signature.bind_partial(*positional).arguments == {name: name for name in positional}
    everything = {name: name for name in [*positional, *keywords]}
    assert signature.bind(**everything).arguments == everything
    signature.bind(**dict.fromkeys(required))
    if old.vararg:
        signature.bind(*positional, "one more", "and another")
    if old.kwarg:
        signature.bind(**everything, another=None)


@pytest.mark.parametrize(
    "changed",
    [
        lambda a, c=0, b=0, *, d=0: None,
        lambda a, b, *, d=0: None,
        lambda a, *, b=0, d=0: None,
        lambda a, b=0, /, *, d=0: None,
        lambda a, b=0, *, e=0: None,
        lambda a, b=0, *, d=0, e: None,
        lambda a, b=0, **swallowed: None,
    ],
)
def test_a_changed_signature_is_noticed(changed):
    assert_accepts(lambda a, b=0, c=0, *, e=0, d=0: None, "(a, b=..., *, d=...)")
    with pytest.raises((AssertionError, TypeError)):
        assert_accepts(changed, "(a, b=..., *, d=...)")


@pytest.mark.parametrize("name", SURFACE["names"])
def test_a_function_or_class_accepts_what_it_did(name):
    found = eval(name, {"pt": pt, "ops": ops})
    assert callable(found)
    if released := SURFACE["names"][name]:
        assert_accepts(found, released)


@pytest.fixture(scope="module")
def scope(tmp_path_factory):
    corpus = pt.read_corpus(["cat dog", "bond market stock"] * 5 + ["cat dog hamster " * 3] * 5)
    store = pt.store_corpus(corpus, tmp_path_factory.mktemp("surface") / "store.h5ad")
    fit = pt.load(FIXTURES / "fit-v1.nc")
    return {"pt": pt, "fixtures": FIXTURES, "corpus": corpus, "store": store, "fit": fit}


@pytest.mark.filterwarnings("ignore::ppl_topics.TopicsWarning")
@pytest.mark.parametrize("expression", SURFACE["results"])
def test_a_result_has_the_attributes_methods_and_columns_that_it_had(expression, scope):
    result, released = eval(expression, scope), SURFACE["results"][expression]
    for name, signature in released["members"].items():
        member = getattr(result, name)
        assert inspect.ismethod(member) == (signature is not None), name
        if signature:
            assert_accepts(member, signature)
    if "columns" in released:
        assert result.index.names == released["index"]
        assert set(result.columns) >= set(released["columns"])


def test_a_custom_prior_needs_no_more_methods_than_it_did():
    assert pt.models.CustomPrior.__abstractmethods__ <= set(SURFACE["required_of_a_custom_prior"])


@pytest.mark.parametrize("model", SURFACE["methods"])
def test_a_method_takes_the_options_that_it_did(model, truth):
    """Options are checked before lengths, so an impossible length stops a fit after them."""
    for method, options in SURFACE["methods"][model].items():
        with pytest.raises(pt.InputError, match="num_warmup must be"):
            pt.fit(eval(model), truth.corpus, method, **options, num_warmup=-1)
        with pytest.raises(pt.InputError, match="option 'unheard_of'"):
            pt.fit(eval(model), truth.corpus, method, unheard_of=1, num_warmup=-1)


@pytest.mark.parametrize("name", SURFACE["commands"])
def test_a_command_takes_the_flags_that_it_did(name):
    command, released = typer.main.get_command(app).commands[name], SURFACE["commands"][name]

    def parsed(*flags):
        return command.make_context(name, " ".join([released["needed"], *flags]).split()).params

    parsed()
    for flag in released["flags"]:
        parsed(flag)
    for flag in released["repeatable"]:
        assert parsed(flag, flag) != parsed(flag)
    with pytest.raises(typer.TyperException):
        parsed("--unheard-of")


@pytest.mark.parametrize("flag", ["--version", "--help", "-h"])
def test_the_general_flags_remain(flag, capsys):
    assert main([flag]) == 0
    assert "ppl-topics" in capsys.readouterr().out
