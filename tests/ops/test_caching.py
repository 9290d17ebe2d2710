import numba
import pytest

from ppl_topics.ops.tuned import caching


def twice(number):
    return 2 * number


@pytest.mark.parametrize("kind", ["nbi", "nbc"])
def test_a_damaged_cache_heals_itself(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert [caching.compiled(twice, 1).cache_hits for _ in range(2)] == [0, 1]
    (path,) = tmp_path.rglob(f"*.{kind}")
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)
    again = [caching.compiled(twice, 1) for _ in range(2)]
    assert [(each.cache_hits, each.ctypes(4)) for each in again] == [(0, 8), (1, 8)]
