import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from scipy import special, stats

import ppl_topics as pt
from ppl_topics import reporting
from ppl_topics.reporting.relations import graph_layout
from ppl_topics.results import annotations
from ppl_topics.results.record import training_corpus
from tests.by_hand import copied, only, planted_rsm, with_model
from tests.planted import found_order, planted

ODD_NAME = r"<script>$\oops$"


@pytest.fixture(scope="module")
def fit(planted_fit, truth):
    """The planted fit, with a text for each document and a name for topic 1."""
    fit, corpus = copied(planted_fit), truth.corpus
    texts = [f"text of {label}" for label in corpus.ids]
    annotations.annotate(fit.idata, pt.Corpus(corpus.counts, None, {"n": texts}, texts=texts))
    fit.name_topics({1: ODD_NAME})
    return fit


@pytest.fixture(scope="module")
def graph(fit):
    return fit.topic_graph(0.3, draws=5)


def first_draw(fit):
    sites = fit.idata["posterior"].data_vars
    return {name: (x.dims[2:], x.values[0, 0]) for name, x in sites.items()}


def test_the_table_of_topics(fit):
    table = fit.topics(6)
    assert list(table)[:4] == ["prevalence", "chains", "top_words", "name"]
    assert table.eval("lower <= prevalence <= upper").all()
    similarity = fit.idata["alignment"]["similarity"].values
    np.testing.assert_allclose(table["stability"], (similarity.sum(0) - 1) / 2)
    for column in ("frex_words", "relevant_words"):
        assert table[column].map(set).equals(table["top_words"].map(set))
    assert table["coherence"].between(0, 1).all()
    assert table["exclusivity"].between(0.5, 0.7).all(), "six of the ten words are its own"


def test_prevalence_intervals_reach_a_chain_that_disagrees(fit):
    apart = copied(fit)
    apart.idata["posterior"]["prevalence"].values[2, :, 0] = 0.05
    apart.idata["alignment"]["close"].values[2, 0] = False
    assert fit.topics()["lower"][0] > 0.2
    assert apart.topics()["lower"][0] < 0.15
    assert apart.topics(scope="documents")["lower"][0] == pytest.approx(0.05)
    assert apart.topics()["prevalence"][0] > 0.2


def test_word_intervals_for_the_documents_are_quantiles_of_the_draws(fit):
    row = fit.top_words(3, "relevance", probability=0.5, scope="documents").loc[2, 3]
    draws = fit.idata["posterior"]["topic_word"].sel(topic=2, word=row["word"]).values
    assert row["word"] == fit.topics(3)["relevant_words"][2][2]
    found = row[["lower", "upper", "probability"]].astype(float)
    np.testing.assert_allclose(found, [*np.quantile(draws, [0.25, 0.75]), draws.mean()], rtol=1e-5)


def test_typical_documents_are_of_their_topic(fit, truth):
    planted_topic = np.argsort(found_order(fit, truth))
    for model in (fit, planted_rsm(fit, truth)):
        table = model.typical_documents(3).reset_index()
        columns = planted_topic[table["topic"]] if model is fit else table["topic"]
        rows = truth.corpus.ids.get_indexer(table["document"])
        assert truth.proportions[rows, columns].min() > 0.4
        assert (table["text"] == "text of " + table["document"]).all()
    assert "no text" in fit.without("text").typical_documents().attrs["note"]


def test_names_are_saved_and_text_can_be_left_out(fit, tmp_path):
    fit.without("text").save(tmp_path / "fit.nc")
    loaded = pt.load(tmp_path / "fit.nc")
    assert loaded.topic_names.tolist() == ["", ODD_NAME, "", ""]
    assert training_corpus(loaded).texts is None
    assert list(training_corpus(loaded).metadata) == ["n"]
    assert training_corpus(fit.without("metadata", "text")).metadata.shape[1] == 0
    assert training_corpus(fit).texts
    loaded.name_topics({ODD_NAME: "", 0: "First"})
    assert loaded.topics()["name"].tolist() == ["First", "", "", ""]


def test_update_keeps_names_text_and_metadata(request):
    old = pt.load(request.config.rootpath / "tests" / "fixtures" / "fit-v1.nc")
    old.name_topics(["One", "Two"])
    new = pt.read_corpus(pd.DataFrame({"text": ["bond market"], "year": [1990]}), text="text")
    further = old.update(new, progress_bar=False)
    assert further.topic_names.tolist() == ["One", "Two"]
    assert training_corpus(further).texts[-2:] == ("", "bond market")
    assert training_corpus(further).metadata["year"].dropna().tolist() == [1990]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda fit: fit.name_topics({4: "x"}), "no topic 4"),
        (lambda fit: fit.name_topics({0: ODD_NAME}), "Two topics"),
        (lambda fit: fit.name_topics({0: 5}), "must be text"),
        (lambda fit: fit.name_topics("abcd"), "list of all 4"),
        (lambda fit: fit.topics(probability=90), "between 0 and 1"),
        (lambda fit: fit.top_words(by="frx"), "did you mean 'frex'"),
        (lambda fit: fit.proportion_draws(draws=0), "draws must"),
        (lambda fit: fit.topic_graph(-1), "threshold"),
        (lambda fit: fit.without("ids"), "choose from text, metadata"),
        (lambda fit: reporting.plot_document(fit, "some words"), "in a list"),
        (lambda fit: pt.Fit(fit.idata.drop_nodes("training_data")).proportions(), "or give"),
    ],
)
def test_mistakes_are_named(fit, call, cause):
    with pytest.raises(pt.InputError, match=cause):
        call(fit)
    assert fit.topic_names.tolist() == ["", ODD_NAME, "", ""]


def with_the_true_globals(fit, truth):
    off, on = special.logit([0.1, 0.92])
    sites = first_draw(fit) | {
        "topic_word": (("topic", "word"), truth.topic_word),
        "topic_shape": ("topic", np.full(4, 6)),
        "weights_1": (("topic", "unit_2"), (on - off) * np.eye(2, 3).repeat(2, axis=0)),
        "bias_1": ("topic", np.full(4, off)),
        "bias_2": ("unit_2", np.zeros(3)),
    }
    return with_model(fit, truth.model, sites)


@pytest.mark.parametrize("topics", ["fitted", "true"])
def test_intervals_cover_the_proportions_of_new_documents(fit, truth, topics):
    if topics == "true":
        fit = with_the_true_globals(fit, truth)
    new, order = planted(290, seed=5), found_order(fit, truth)
    rows = new.corpus.lengths > 0
    table = fit.proportions(new.corpus.take(rows), probability=0.8)
    mean, lower, upper = (
        table[x].to_numpy().reshape(-1, 4)[:, order] for x in ("mean", "lower", "upper")
    )
    true = new.proportions[rows]
    covered = (lower <= true) & (true <= upper)
    assert covered[(true > 0) & (true < 1)].mean() == pytest.approx(0.8, abs=0.07)
    np.testing.assert_allclose(mean.sum(1), 1)
    assert table.index[4] == (new.corpus.ids[rows][1], 0)


def test_draws_follow_the_exact_posterior_when_topics_share_no_word(fit):
    sites = {
        "topic_word": (("topic", "word"), np.kron(np.eye(4), np.ones(6)) / 6 + 1e-20),
        "topic_shape": ("topic", [0.5, 1, 1, 2]),
        "smoothing": ((), 0.1),
        "prevalence": ("topic", np.full(4, 0.25)),
    }
    exact = with_model(fit, pt.models.lda(4), sites)
    draws = exact.proportion_draws([["a0"] * 3 + ["b1"] * 5], sweeps=1)
    assert draws.shape == (3, 40, 1, 4)
    for topic, weight in enumerate([3.5, 6, 1, 2]):
        posterior = stats.beta(weight, 12.5 - weight)
        assert stats.kstest(draws.values[..., topic].ravel(), posterior.cdf).pvalue > 0.002


def test_a_documents_draws_ignore_its_company_and_an_empty_one_keeps_its_row(fit, truth):
    corpus = truth.corpus.take([truth.corpus.lengths.argmin(), truth.corpus.lengths.argmax()])
    with pytest.warns(pt.TopicsWarning, match="empty"):
        both = fit.proportion_draws(corpus, draws=4)
    np.testing.assert_allclose(both.sum("topic"), 1, rtol=1e-5)
    np.testing.assert_array_equal(both[:, :, 1:], fit.proportion_draws(corpus.take(1), draws=4))
    assert both["draw"].values.tolist() == [9, 19, 29, 39]


def test_the_graph_links_the_topics_that_were_planted_together(fit, truth, graph):
    order = found_order(fit, truth)
    assert set(map(frozenset, graph.edges)) == {frozenset(order[:2]), frozenset(order[2:])}
    edge = graph.edges[order[0], order[1]]
    assert edge["lower"] < edge["correlation"] < edge["upper"]
    assert edge["correlation"] == pytest.approx(np.corrcoef(truth.gates.T)[0, 1], abs=0.17)
    assert len({graph.nodes[topic]["cluster"] for topic in order[:2]}) == 1
    assert graph.nodes[order[0]]["cluster"] != graph.nodes[order[2]]["cluster"]
    assert "&lt;script&gt;" in "".join(nx.generate_graphml(graph))


@pytest.mark.parametrize("prior", ["sbn", "rbm"])
def test_correlations_and_upper_units_agree_with_enumeration(fit, prior):
    weights = np.array([[3, 0, 1], [2.5, 0, 0], [0, 3, -2], [-1, 2, 0]])
    bias, top = np.array([-2, -1.5, -1, 0]), np.array([-1, -2, 0.5])
    sites = first_draw(fit) | {
        "weights_1": (("topic", "unit_2"), weights),
        "bias_1": ("topic", bias),
        "bias_2": ("unit_2", top),
    }
    made = with_model(only(fit, chain=[0]), pt.models.dpfa((4, 3), prior=prior), sites)
    gates, units = np.split(np.array(list(itertools.product([0, 1], repeat=7))), [4], axis=1)
    logits = bias + units @ weights.T
    normaliser = np.logaddexp(0, logits).sum(1) if prior == "sbn" else 0
    joint = special.softmax((gates * logits).sum(1) + units @ top - normaliser)

    covariance = np.cov(gates.T, aweights=joint, ddof=0)
    exact = covariance / np.sqrt(np.outer(*[covariance.diagonal()] * 2))
    found = made.topic_correlations(draws=2)["correlation"]
    np.testing.assert_allclose(found, exact[np.triu_indices(4, 1)], atol=0.03)
    row = made.upper_units(1, draws=2).loc[2, 1, 1]
    on = units[:, 1] == 1
    expected = [joint[on].sum(), *(np.average(gates[x, 2], weights=joint[x]) for x in (~on, on))]
    assert row["topic"] == 2
    np.testing.assert_allclose(list(row[["activity", "when_off", "when_on"]]), expected, atol=0.03)


def test_what_does_not_apply_is_said(fit, truth):
    flat = pt.Fit(with_model(fit, pt.models.pfa(4)).idata.drop_nodes("training_data"))
    graph = flat.topic_graph()
    assert (len(graph), len(graph.edges)) == (4, 0)
    assert "documents" in reporting.plot_topic_graph(graph).axes[0].texts[0].get_text()
    assert "no units" in flat.upper_units().attrs["note"]
    pyplot.close("all")

    point = planted_rsm(fit, truth)
    for table in (point.topics(), point.top_words(), point.proportions(), point.upper_units()):
        assert table["lower"].isna().all()
        assert "point estimate" in table.attrs["note"]
    some = truth.corpus.take(truth.corpus.lengths > 0)
    means = point.proportions(some)["mean"].to_numpy().reshape(-1, 4)
    np.testing.assert_allclose(means, point.transform(some))
    assert sorted(point.topic_graph(0.2).edges) == [(0, 1), (2, 3)]
    assert set(point.upper_units(2).loc[2, 1]["topic"]) == {2, 3}


def test_a_name_shows_as_text_in_every_plot_and_page(fit, graph):
    diagnosis = only(fit, draw=slice(3)).diagnose()
    plots = [
        reporting.plot_topics(fit),
        reporting.plot_words(fit, ODD_NAME),
        reporting.plot_document(fit, "doc-3"),
        reporting.plot_agreement(diagnosis),
        reporting.plot_upper_units(fit.upper_units(draws=2), 3),
        reporting.plot_topic_graph(graph),
    ]
    for figure in plots:
        named = [text for text in figure.findobj(Text) if "<script>$" in text.get_text()]
        assert named
        assert not any(text.get_parse_math() for text in named)
    assert len(reporting.plot_traces(diagnosis).axes) == 2 * (len(diagnosis.summary) - 1)
    pyplot.close("all")
    for page in (fit._repr_html_(), diagnosis._repr_html_()):
        assert "&lt;script&gt;" in page
        assert "<script>" not in page


def test_no_two_labels_of_a_large_graph_share_a_place():
    graph = nx.disjoint_union(nx.connected_caveman_graph(8, 8), nx.empty_graph(3))
    graph.add_edge(64, 65)
    nx.set_node_attributes(graph, {node: node // 8 for node in graph}, "cluster")
    places = graph_layout(graph)
    assert len(set(places.values())) == len(places) == 66
