"""Ranges, their file, and a chain that takes shares of them."""

import numpy as np
import pytest
from networks.graphs import EXPORTS

from driftsieve.errors import InputError
from driftsieve.networks.onnx_file import read_onnx
from driftsieve.networks.ranges import Ranges
from driftsieve.networks.ranges_file import read_ranges


def test_a_chain_on_the_unit_box_is_the_same_network():
    chain = read_onnx(EXPORTS / "sklearn-mlp-three.onnx")
    ranges = Ranges.of([(10, 70), (200, 200), (-3, 0.5)])
    x = np.random.default_rng(0).normal([40, 200, 0], [30, 0, 2], (50, 3))
    np.testing.assert_allclose(chain.on_unit_box(ranges).logits(ranges.to_unit(x)), chain.logits(x))


@pytest.mark.parametrize(
    "text",
    [
        "feature,low,high\nNA,-1.5,2\nb,3,3\n",
        "\ufeffMax;Name;Min;unit\r\n2;NA ;-1,5;kg\r\n\r\n3;b;3;m\r\n",
    ],
)
def test_a_file_gives_its_features_in_order(text, tmp_path):
    (path := tmp_path / "ranges.csv").write_bytes(text.encode())
    ranges = read_ranges(path)
    assert ranges.names == ("NA", "b")
    assert (ranges.low.tolist(), ranges.high.tolist()) == ([-1.5, 3], [2, 3])


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ("one column named high or max, found 0", "feature,low\na,0\n"),
        ("one column named low or min, found 2", "feature,low,min,high\na,0,0,1\n"),
        ("no ranges", "feature,low,high\n"),
        ("'a' has two rows", "feature,low,high\na,0,1\na,0,1\n"),
        ("feature 2 has no name", "feature,low,high\na,0,1\n,0,1\n"),
        ("'b' needs a number", "feature,low,high\na,0,1\nb,0,inf\n"),
        ("'a' must be .* the lower one first", "feature,low,high\na,2,1\n"),
        ("at most 2,000", "feature,low,high\n" + "".join(f"f{n},0,1\n" for n in range(2001))),
    ],
    ids=range(8),
)
def test_a_faulty_file_is_refused(message, text, tmp_path):
    (path := tmp_path / "ranges.csv").write_text(text)
    with pytest.raises(InputError, match=f"ranges.csv: .*{message}"):
        read_ranges(path)
