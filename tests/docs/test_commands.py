import pytest

from tests.docs.commands import problems
from tests.docs.pages import PAGES


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_exist_and_take_their_flags(page):
    assert list(problems(PAGES[page])) == []


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("ppl-topics train posts.csv", "no command train"),
        ("srun --kill ppl-topics fit a.csv \\\n  --out a.nc --chain 2", "no flag --chain"),
        ("ppl-topics fit a.csv --out a.nc --chains many", "many"),
        ("make test && .venv/bin/ppl-topics topics  # of what?", "Missing argument"),
        ("ppl-topics fit a.csv --out a.nc --spec models/none.toml", "no spec models/none.toml"),
        ("make documents DATA=x", "no target documents"),
        ("python benchmarks/none.py", "no script benchmarks/none.py"),
        ("python -m reports.none.study", "no script reports/none/study.py"),
        ("X=1 python benchmarks/perplexity.py DATA --seed 1 --sead 2", "no flag --sead"),
    ],
)
def test_a_broken_command_is_found(line, problem):
    (found,) = problems(f"```sh\n{line}\n```")
    assert problem in found


def test_a_sentence_may_give_part_of_a_command_but_not_a_wrong_flag():
    (found,) = problems("Run `ppl-topics fit --seed`, and then `ppl-topics report --pdf`.")
    assert found.endswith("no flag --pdf")
