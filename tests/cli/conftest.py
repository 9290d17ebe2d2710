import json
from typing import NamedTuple

import pytest

from ppl_topics.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def mistake(self):
        """The one line that a user's mistake must end with."""
        assert (self.status, self.out) == (2, "")
        assert self.err.count("Error: ") == 1
        return self.err.splitlines()[-1]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return invoke


@pytest.fixture(scope="session")
def posts(tmp_path_factory):
    """Even rows are about weather and odd rows about fruit."""
    subjects = ["rain snow fog hail " * 5, "apple pear plum fig " * 5]
    path = tmp_path_factory.mktemp("documents") / "posts.csv"
    path.write_text("id,body\n" + "".join(f"{n:03},the {subjects[n % 2]}\n" for n in range(20)))
    return path


@pytest.fixture(scope="session")
def fit_file(posts):
    path = posts.with_name("fit.nc")
    flags = "--model lda --topics 2 --chains 2 --warmup 40 --samples 10 --seed 3 --no-progress"
    assert main(["fit", str(posts), "--out", str(path), *flags.split()]) == 0
    return path
