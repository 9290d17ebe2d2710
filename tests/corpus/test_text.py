import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics.corpus import TextSettings
from ppl_topics.corpus.text.terms import Terms
from tests.corpus.samples import BAGS, TEXTS, bags


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It's 2024: B2B, x_1 & co-op", ["it", "b2b", "x_1", "co", "op"]),
        (unicodedata.normalize("NFD", "Crème brûlée"), ["crème", "brûlée"]),
        ("Привет, мир", ["привет", "мир"]),
        ("Καλημέρα ΚΟΣΜΟΣ", ["καλημέρα", "κοσμος"]),
        ("اللُّغَة، العربية", [unicodedata.normalize("NFC", "اللُّغَة"), "العربية"]),
        ("हिन्दी भाषा।", ["हिन्दी", "भाषा"]),
        ("한국어 문장", ["한국어", "문장"]),
        ("农村土葬，猫 iPhone", ["农村", "村土", "土葬", "猫", "iphone"]),
        ("コーヒーを飲む", ["コーヒー", "を飲", "飲む"]),
        ("ﬁne Brand™ Ｗide İzmir hy\xadphen", ["fine", "brand", "wide", "izmir", "hyphen"]),
    ],
)
def test_whole_words_in_any_script(text, words):
    assert TextSettings(edition=1).words(text) == TextSettings(edition=2).words(text) == words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("комп'ютер м’яч сімʼя 'слово'", "комп'ютер м'яч сім'я слово"),
        ("O’Brien's o'clock aujourd'hui oʻzbek", "o'brien o'clock aujourd'hui o'zbek"),
        ("l'eau jusqu’ici dell'arte we've dogs' 80's", "eau jusqu ici dell arte we ve dogs"),
        ('col·legi rain·snow צה"ל ג׳ירפה', "col·legi rain snow צה״ל ג'ירפה"),
        ("𝐍𝐞𝐰𝐬 ＮＥＷＳ ne\u200dws ne\u200ews news\u200c ⓃEWS \x1b[32mnews", "news " * 7),
        ("\u200cکتاب\u200c کتـاب می\u200c\u200cروم", "کتاب کتاب می\u200cروم"),
    ],
)
def test_marks_inside_words_and_words_that_look_alike(text, words):
    assert TextSettings(edition=2).words(text) == words.split()


@settings(derandomize=True, deadline=None)
@given(st.text(st.sampled_from("ab1_ .'-Z\n")))
def test_the_ascii_shortcut_agrees_with_the_general_rule(text):
    for rules in (TextSettings(edition=1), TextSettings(edition=2)):
        assert rules.words(text + " é") == rules.words(text)


@settings(derandomize=True, deadline=None)
@given(st.text(st.sampled_from("als1_ .'’·-Zя猫ーﬁ\u200c\u0301\n")))
def test_looking_for_phrases_changes_no_word(text):
    terms = Terms(TextSettings(edition=2, phrases=("red tape",)))
    assert terms(text) == terms.settings.words(text)


def test_a_tiny_corpus_keeps_its_words():
    assert bags(pt.read_corpus(TEXTS)) == BAGS


def test_stop_words_by_language_file_and_list(saved):
    own = saved("mine.txt", "# animals\nHund\n")
    text = ["Der Hund und the Katze"]
    assert pt.read_corpus(text, stop_words="de").vocabulary == ("hund", "katze", "the")
    assert pt.read_corpus(text, stop_words=f"german+english+{own}").vocabulary == ("katze",)
    assert pt.read_corpus(text, stop_words=["DER", "und", "the"]).vocabulary == ("hund", "katze")
    assert len(pt.read_corpus(text, stop_words=None).vocabulary) == 5
    with pytest.raises(pt.InputError, match="did you mean 'german'"):
        pt.read_corpus(text, stop_words="germna")


def test_text_in_another_language_gets_a_hint():
    with pytest.warns(pt.TopicsWarning, match="stop_words='german'"):
        pt.read_corpus(["Der Hund und die Katze sind nicht auf dem Dach"] * 20)


def test_ngrams_skip_stop_words():
    corpus = pt.read_corpus(["State of the Union", "union dues"], ngrams=2)
    assert corpus.vocabulary == ("dues", "state", "state union", "union", "union dues")


def test_a_tokenizer_or_a_pattern_replaces_the_default():
    assert bags(pt.read_corpus(["农村|土葬|农村"], tokenizer=lambda text: text.split("|"))) == [
        {"农村": 2, "土葬": 1}
    ]
    tags = pt.read_corpus(["#Rain in 2024"], token_pattern=r"#?\w{3,}", lowercase=False)
    assert tags.vocabulary == ("#Rain", "2024")


def test_pruning_is_accounted_for():
    texts = ["the cat cat dog bird", "the cat dog bird", "cat dog dog eel", "cat fox"]
    corpus = pt.read_corpus(texts, min_df=2, max_df=0.75, max_words=1)
    assert corpus.vocabulary == ("dog",)
    assert [(each.rule, each.tokens, each.examples) for each in corpus.reading.removed] == [
        ("stop_words", 2, ("the",)),
        ("min_df=2", 2, ("eel", "fox")),
        ("max_df=0.75", 5, ("cat",)),
        ("max_words=1", 2, ("bird",)),
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"min_df": 9}, "min_df=9 removed"),
        ({"min_df": 1.5}, "min_df must be"),
        ({"max_words": 0}, "max_words must be"),
        ({"ngrams": 0}, "ngrams must be"),
        ({"token_pattern": "("}, "not a regular expression"),
        ({"tokenizer": str.lower}, "list of strings"),
        ({"header": 0}, "True or False"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(pt.InputError, match=cause):
        pt.read_corpus(TEXTS, **options)


def test_settings_survive_json_but_a_tokenizer_is_only_recorded():
    original = TextSettings(stop_words=("b", "a"), ngrams=2, log_counts=True, tokenizer=str.split)
    restored = TextSettings.from_dict(json.loads(json.dumps(original.to_dict())))
    assert restored == original
    assert restored.tokenizer is None


@pytest.mark.parametrize(
    "values", [{"tokenizer": "os.system"}, {"ngrams": "2"}, {"stop_words": [1]}]
)
def test_damaged_settings_are_refused(values):
    with pytest.raises(pt.InputError, match="text setting"):
        TextSettings.from_dict(values)
