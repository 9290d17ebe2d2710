import jax
import numpy as np
from jax.extend.random import threefry2x32_p

# The generator's published known answers: two words of key, two of input and two of output.
KNOWN = np.array(
    [
        [0, 0, 0, 0, 0x6B200159, 0x99BA4EFE],
        [0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF, 0x1CB996FC, 0xBB002BE7],
        [0x13198A2E, 0x03707344, 0x243F6A88, 0x85A308D3, 0xC4923A9C, 0x483DF7A0],
    ],
    np.uint32,
).T


def test_the_tests_draw_the_random_bits_that_users_do():
    np.testing.assert_array_equal(threefry2x32_p.bind(*KNOWN[:4]), KNOWN[4:])
    each_key = jax.vmap(lambda *key: threefry2x32_p.bind(*key, *KNOWN[2:4]))(*KNOWN[:2])
    np.testing.assert_array_equal(np.diagonal(each_key, axis1=1, axis2=2), KNOWN[4:])
    one_key = threefry2x32_p.bind(*KNOWN[:2, 2], *KNOWN[2:4])
    np.testing.assert_array_equal(np.array(one_key)[:, 2], KNOWN[4:, 2])
