"""Stems, phrases and stop words, in the corpus and in new documents."""

import json
import random

import pytest
import Stemmer
from hypothesis import given, settings
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics.corpus import TextSettings, match_vocabulary, word_lists
from ppl_topics.corpus.matching import as_word
from ppl_topics.corpus.text import phrases
from tests.corpus.samples import bags


def counted(text, **options):
    return bags(pt.read_corpus([text], **options))[0]


def as_new(corpus, documents):
    saved = TextSettings.from_dict(json.loads(json.dumps(corpus.text_settings.to_dict())))
    assert saved == corpus.text_settings
    return match_vocabulary(documents, corpus.vocabulary, saved)


def planted(*runs, documents=60):
    """Each run once in every document, among words drawn at random."""
    rng, filler = random.Random(0), [f"word{number}" for number in range(40)]
    return [
        " ".join(word for run in runs for word in [*rng.choices(filler, k=5), run])
        for _ in range(documents)
    ]


def test_a_stem_is_shown_as_its_commonest_word_and_gathers_new_ones():
    corpus = pt.read_corpus(["Taxes, taxes and a tax", "Every economy, many economies"], stem="en")
    assert bags(corpus) == [{"taxes": 3}, {"economy": 2}]
    assert bags(as_new(corpus, ["taxing zebras"])) == [{"taxes": 1}]
    assert bags(as_new(corpus, pt.Corpus([[2, 5]], ["tax", "taxed"]))) == [{"taxes": 7}]


def test_a_stop_word_is_not_counted_under_a_word_with_its_stem():
    corpus = pt.read_corpus(["beings being be"], stem="english")
    assert bags(corpus) == bags(as_new(corpus, ["being beings"])) == [{"beings": 1}]
    again = pt.read_corpus(["being beings"], vocabulary=corpus.vocabulary, stem="english")
    assert bags(again) == [{"beings": 1}]


def test_pruning_sees_stems():
    assert pt.read_corpus(["tax wars", "taxes"], stem="english", min_df=2).vocabulary == ("tax",)


def test_the_stemmers_language_chooses_the_stop_words():
    assert counted("Die Häuser und das Haus", stem="german") == {"haus": 2}
    with pytest.raises(pt.InputError, match="did you mean 'english'"):
        counted("rain", stem="englsh")


def test_tokens_and_counts_can_be_stemmed():
    tokens = pt.read_corpus([["tax", "cuts", "taxes"]], stem="english", phrases=["tax cut"])
    assert bags(tokens) == [{"tax cut": 1, "taxes": 1}]
    assert bags(as_new(tokens, ["Tax cuts, taxed"])) == [{"tax cut": 1, "taxes": 1}]
    counts = pt.read_corpus([[1, 2, 4]], vocabulary=["tax", "war", "taxes"], stem="english")
    assert bags(counts) == [{"taxes": 5, "war": 2}]
    assert bags(as_new(counts, ["wars"])) == [{"war": 1}]
    with pytest.raises(pt.InputError, match="already counted, so phrases"):
        pt.read_corpus(counts, phrases=True)


def test_a_stemming_tokenizer_lets_no_stop_word_through():
    def stems(text):
        return Stemmer.Stemmer("english").stemWords(text.lower().split())

    assert counted("Every tax because many taxes", tokenizer=stems) == {"tax": 2}


def test_a_tokenizer_need_not_cope_with_bare_words():
    corpus = pt.read_corpus(['["The", "rain"]'], tokenizer=json.loads)
    assert bags(corpus) == [{"rain": 1}]
    assert as_word("Rain", corpus.vocabulary, corpus.text_settings) == "rain"


def test_planted_phrases_are_found_and_no_others():
    texts = planted(
        "health care", "gross national product", "peace. Taxes", "rain, snow", "of note"
    )
    corpus = pt.read_corpus(texts, phrases=True)
    assert corpus.text_settings.phrases == ("gross national product", "health care")
    assert bags(as_new(corpus, ["Health-care and health. Care"])) == [{"health care": 1}]
    over = pt.read_corpus(texts, vocabulary=corpus.vocabulary, phrases=True)
    assert bags(over) == bags(corpus)


def test_a_phrase_gathers_its_forms_when_words_are_stemmed():
    texts = planted("tax cuts", documents=4) + planted("tax cut", documents=3)
    corpus = pt.read_corpus(texts, phrases=True, stem="english")
    assert corpus.word_totals[corpus.vocabulary.index("tax cuts")] == 7
    with pytest.warns(pt.TopicsWarning, match="No phrases were found"):
        pt.read_corpus(texts, phrases=True)


def test_phrases_found_in_a_sample_are_counted_everywhere(monkeypatch):
    monkeypatch.setattr(phrases, "SAMPLE_CHARACTERS", 1000)
    corpus = pt.read_corpus(planted("red tape") + planted("health care"), phrases=True)
    assert [bags(corpus)[row].get("health care") for row in range(60, 120)] == [1] * 60


@pytest.mark.parametrize(
    "phrase",
    ["State of the Union", "vitamin D", "COVID-19", "women's rights", "U.S. Army", "中华人民"],
)
def test_your_own_phrase_may_hold_anything(phrase):
    text = f"rain {phrase.upper().replace("'", '’')}, snow"
    assert counted(text, phrases=[phrase]) == {"rain": 1, phrase.lower(): 1, "snow": 1}


def test_the_longer_phrase_wins_and_an_absent_one_is_named(saved):
    listed = saved("mine.txt", "new york\r\nyork city hall\r\nred tape\r\n")
    with pytest.warns(pt.TopicsWarning, match="never found: 'red tape'"):
        found = counted("New York city hall in New York", phrases=listed)
    assert found == {"new": 1, "york city hall": 1, "new york": 1}


@pytest.mark.parametrize("end", [". ", "! ", '?" ', "… ", ".\n", "\n\n", "。", "। "])
@pytest.mark.parametrize("rule", [{}, {"token_pattern": "[a-z]+"}])
def test_nothing_crosses_the_end_of_a_sentence(end, rule):
    found = counted(f"We want\npeace{end}Taxes rise", ngrams=2, **rule)
    assert {term for term in found if " " in term} == {"want peace", "taxes rise"}
    with pytest.warns(pt.TopicsWarning, match="never found"):
        counted(f"peace{end}Taxes", phrases=["peace taxes"], **rule)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.sampled_from(["tax", "taxes", "cut", "the", ".", "é", "e-mail"]), max_size=12))
def test_a_corpus_own_text_is_counted_again_as_it_was(words):
    texts = ["tax cuts", " ".join(words)]
    options = {"phrases": ["tax cut"], "extra_stop_words": ["e-mail"], "ngrams": 2}
    corpus = pt.read_corpus(texts, stem="english", **options)
    assert bags(as_new(corpus, texts)) == bags(corpus)


def test_the_english_list_spares_content_words_and_the_old_one_has_a_name():
    text = "The bill on interest, a system of fire"
    assert list(counted(text)) == ["bill", "fire", "interest", "system"]
    assert counted(text + " rain", stop_words="sklearn") == {"rain": 1}


def test_extra_stop_words_add_to_the_list(saved):
    for extra in (["Tonight", "ago"], "tonight, ago", saved("a.txt", "tonight\nago")):
        assert counted("The rain tonight, ago", extra_stop_words=extra) == {"rain": 1}
    with pytest.warns(pt.TopicsWarning, match="stop_words='english', extra_stop_words="):
        counted("The rain tonight", stop_words=["english", "tonight"])


@pytest.mark.parametrize("pattern", [None, r"[\w'’-]+"])
def test_stop_words_with_marks_go_whole_and_spare_their_parts(pattern):
    own = ["we'll", "won’t", "E-mail", "no doubt"]
    text = "We’ll mail; won't e-mail, no doubt. Won"
    assert counted(text, stop_words=own, token_pattern=pattern) == {"mail": 1, "won": 1}


@pytest.mark.parametrize(
    ("language", "text", "word"),
    [
        ("turkish", "Bazı KIRK beş birşey IŞIK'ın", "ışık"),
        ("hungarian", "ők először könyv", "könyv"),
        ("polish", "już każdy dom", "dom"),
        ("greek", "το βιβλίο και της", "βιβλίο"),
        ("romanian", "și şi în carte după", "carte"),
        ("hebrew", "אבל ספר של", "ספר"),
        ("french", "qu'il l’homme", "homme"),
        ("ukrainian", "п’ять м'яч, будь ласка", "м'яч"),
    ],
)
def test_stop_words_in_other_languages(language, text, word):
    assert counted(text, stop_words=language) == {word: 1}


@pytest.mark.parametrize("language", word_lists.LANGUAGES)
def test_every_list_removes_its_own_words(language):
    text = "\n\n".join(word_lists.stop_list(language))
    assert counted(f"{text}\n\nzebra", stop_words=language) == {"zebra": 1}


def test_a_corpus_and_its_store_show_what_was_removed(tmp_path):
    texts = ["The taxes tonight, the taxes", "A tax on eels"]
    options = {"stem": "english", "extra_stop_words": ["tonight"], "min_df": 2}
    corpus = pt.read_corpus(texts, **options)
    assert list(corpus.removed().itertuples(name=None)) == [
        ("the", "stop_words", 2, ""),
        ("eels", "min_df=2", 1, ""),
        ("on", "stop_words", 1, ""),
        ("tax", "stem", 1, "taxes"),
        ("tonight", "extra_stop_words", 1, ""),
    ]
    pt.store_corpus(texts, tmp_path / "a.h5ad", **options)
    assert pt.CorpusStore(tmp_path / "a.h5ad").removed().equals(corpus.removed())
    with pytest.raises(pt.InputError, match="before any split"):
        corpus.take([0]).removed()


def test_a_keyword_meets_stems_and_phrases():
    corpus = pt.read_corpus(["Tax cuts for schools"], stem="english", phrases=["tax cuts"])
    asked = ["School", "tax cut", "Tax-Cuts", "tax", "for"]
    found = [as_word(text, corpus.vocabulary, corpus.text_settings) for text in asked]
    assert found == ["schools", "tax cuts", "tax cuts", None, None]
    assert corpus.text_settings.describe()[3:5] == [
        "1 phrase counted as one word",
        f"{len(corpus.text_settings.stop_words)} stop words removed",
    ]


def test_settings_of_the_first_release_read_text_as_they_did():
    old = TextSettings.from_dict({"stop_words": ["e-mail"], "ngrams": 2, "lowercase": True})
    vocabulary = ("peace taxes", "mail", "яч", "News", "brien")
    new = match_vocabulary(["peace. Taxes e-mail м'яч O'Brien"], vocabulary, old)
    assert new.counts.toarray().tolist() == [[1, 1, 1, 0, 1]]
    assert old.words("𝐍𝐞𝐰𝐬 کتاب\u200c") == ["News", "کتاب\u200c"]
    assert "edition" not in old.to_dict()


@pytest.mark.parametrize("options", [{}, {"ngrams": 2}, {"token_pattern": r"[a-z]\w+"}])
@pytest.mark.parametrize(
    "text",
    [
        "rain https://t.co/Ab3x?utm=web&x=1. snow",
        "rain (WWW.weather.org/a_(b)) pic.twitter.com/xyz. snow htt…",
        "[rain](http://a.io/path). snow <ann.lee@uni.edu>",
        "rain &amp; &amp;quot;&#x27;.&nbsp;sn&#111;w",
        '<p class="lead"><b>r</b>ain</p><br />snow<!-- note --><style>p {color: red}</style>',
        '&lt;a href="/news"&gt;rain&lt;/a&gt;. snow',
        "rain quot;. snow #39;",
        "ra\xad\r\n  in. sn&shy;\n\now",
    ],
)
def test_links_html_and_line_breaks_give_no_words(text, options):
    assert counted(text, **options) == {"rain": 1, "snow": 1}


@pytest.mark.parametrize(
    "text", ["law&regulation", "if ab<b and cd>ef", "List<String>", "Node.js/React", "well-\nknown"]
)
def test_what_only_looks_like_markup_keeps_its_words(text):
    assert TextSettings(edition=3).words(text) == TextSettings(edition=2).words(text)


def test_a_link_stays_for_a_rule_that_takes_it_whole_and_for_an_earlier_fit():
    for own in {"token_pattern": r"\S+"}, {"tokenizer": str.split}:
        assert counted("rain http://a.io/b", **own) == {"http://a.io/b": 1, "rain": 1}
    text, words = ["https://a.io &amp; ra\xad\nin"], ("https", "amp", "ra", "rain")
    for earlier in TextSettings(edition=2), TextSettings(edition=2, from_text=False), None:
        found = match_vocabulary(text, words, earlier)
        assert bags(found) == [{"https": 1, "amp": 1, "ra": 1}]
    again = match_vocabulary(pt.read_corpus([text[0]], stop_words=None), words, None)
    assert bags(again) == bags(found)


@pytest.mark.parametrize("given", [False, True])
def test_a_fit_counts_the_words_that_it_knew_whatever_the_stemmer(given, monkeypatch, tmp_path):
    texts = ["Taxes, taxing, a tax cut", "taxed cuts, universes, taxi", "a university, tax cutting"]
    options = {"stem": "english", "phrases": ["tax cut"], "min_df": 2}
    if given:
        options = options | {"vocabulary": ["tax cut", "universes", "tax"], "min_df": None}
    corpus = pt.read_corpus(texts, **options)
    store = pt.store_corpus(texts, tmp_path / "a.h5ad", **options)
    assert pt.CorpusStore(store.path).text_settings == corpus.text_settings
    assert "taxi" not in corpus.text_settings.stems  # It was pruned, and may be private.

    class Other:
        def __init__(self, *_, **__):
            self.stemWord = lambda word: word[:5]

    monkeypatch.setattr(Stemmer, "Stemmer", Other)
    assert bags(as_new(corpus, texts)) == bags(corpus)


def test_a_file_of_stop_words_is_used_as_it_was_written(saved):
    lines = (
        "# my list\n#Ad\n#vote #now\n@desk | a user\nafter school\nf1 f2 f3 f4 f5\n#old entries\n"
    )
    text = "#ad ad #vote @desk after school, school list user old f3"
    with pytest.warns(pt.TopicsWarning, match="'#old entries' was skipped"):
        found = counted(text, extra_stop_words=saved("mine.txt", lines))
    assert found == dict.fromkeys(["ad", "school", "list", "user", "old"], 1)


@pytest.mark.parametrize(
    ("entry", "options", "message"),
    [
        ("school*", {}, r"never occur whole.*'school\*'"),
        ("rain school", {}, "never occur whole.*'rain school'"),
        ("#school", {"token_pattern": r"\w+"}, "'#school' removed every 'school'"),
    ],
)
def test_a_stop_word_that_does_something_else_is_named(entry, options, message):
    with pytest.warns(pt.TopicsWarning, match=message):
        counted("school rain", extra_stop_words=[entry], **options)


@pytest.mark.parametrize(
    ("keyword", "used", "message"),
    [
        ("before tax", [], "lacks.*'before tax'.*phrases"),
        ("vitamin D", [], "lacks.*'vitamin D'"),
        ("COVID-19", ["covid"], "'COVID-19' as 'covid'"),
        ("universes", ["universe"], "'universes' as 'universe'"),
    ],
)
def test_a_keyword_is_used_as_it_was_written_or_is_named(keyword, used, message):
    corpus = pt.read_corpus(["Rain before tax, vitamin D, COVID-19, a universe"], stem="english")
    with pytest.warns(pt.TopicsWarning, match=message):
        model = pt.models.lda(2, keywords={"a": ["Rain", keyword]}).for_corpus(corpus)
    assert [found.word for found in model.keywords.found] == ["rain", *used]


def test_by_default_the_texts_own_language_gives_the_stop_words():
    texts = ["Der Hund und die Katze sind in dem Garten, aber nicht auf der Wiese"] * 10
    with pytest.warns(pt.TopicsWarning, match="looks German, so that language's"):
        corpus = pt.read_corpus(texts, ngrams=2)
    assert corpus.vocabulary == pt.read_corpus(texts, ngrams=2, stop_words="de").vocabulary
    assert "hund katze" in corpus.vocabulary
