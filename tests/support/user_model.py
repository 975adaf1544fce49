"""A user's model of a SEA stream, simple enough that its epsilon* has a formula."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from driftsieve.monitor.user_network import UserNetwork
from driftsieve.streams.batch import Batch

RANGES = {"wind": (0, 10), "amount": (0, 1000), "age": (20, 30)}
"""Neither in the order of the records' fields nor in that of the alphabet."""
CLASSES = ("Fine", "Fraud")
SETTINGS = {"prediction": "guess", "model_version": "build", "epsilon_of": "user"}


def write_onnx(path, threshold, hidden=1):
    """It predicts fraud where `amount / 100 + age - 20` is above `threshold`."""
    arrays = {
        "w1": np.tile([0, 0.01, 1], (hidden, 1)),
        "b1": np.full(hidden, -19),
        "w2": np.full((1, hidden), 1 / hidden),
        "b2": [-1 - threshold],
    }
    nodes = [
        helper.make_node("Gemm", ["x", "w1", "b1"], ["sum"], transB=1),
        helper.make_node("Relu", ["sum"], ["hidden"]),
        helper.make_node("Gemm", ["hidden", "w2", "b2"], ["logit"], transB=1),
    ]
    x, logit = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, width])
        for name, width in (("x", 3), ("logit", 1))
    )
    weights = [numpy_helper.from_array(np.float32(value), name) for name, value in arrays.items()]
    onnx.save(helper.make_model(helper.make_graph(nodes, "sea", [x], [logit], weights)), path)
    return path


def write_ranges(path):
    rows = (f"{name},{low},{high}\n" for name, (low, high) in RANGES.items())
    path.write_text("feature,low,high\n" + "".join(rows))
    return path


def network(folder, threshold, hidden=1):
    return UserNetwork.read(write_onnx(folder / "n.onnx", threshold, hidden), RANGES, CLASSES)


def records(truths, thresholds, builds, seed=0):
    """For each row: the real threshold, that of the model that guessed, and its version."""
    rng = np.random.default_rng(seed)
    first, second, wind = rng.random((3, len(truths))) * 10
    total, names = first + second, np.array(CLASSES)
    columns = {"amount": 100 * first, "wind": wind, "age": 20 + second, "build": builds}
    labels = names[1 * (total + rng.normal(0, 0.15, len(total)) > truths)]
    return Batch.from_columns(columns | {"label": labels, "guess": names[1 * (total > thresholds)]})


def distances(batch, thresholds):
    """Each row's L-infinity distance from its model's boundary, within the unit box."""
    first, second = (
        batch.column("amount").to_numpy() / 1000,
        batch.column("age").to_numpy() / 10 - 2,
    )
    gap = first + second - np.asarray(thresholds) / 10
    room = np.where(gap > 0, np.minimum(first, second), 1 - np.maximum(first, second))
    return np.maximum(abs(gap) / 2, abs(gap) - room)


def check_values(values, true_distances):
    """Epsilon* is the last step below the distance, of a grid in steps of 0.002."""
    assert len(values)
    assert (np.asarray(values) <= true_distances + 1e-6).all()
    assert (np.asarray(values) > true_distances - 0.00201).all()
