"""Small ONNX graphs for the tests, written node by node."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

EXPORTS = Path(__file__).parent / "exports"


def node(operator, *constants, inputs=("last",), **settings):
    """`inputs` come before the constants. `last` is the node before, and `n0` the first node."""
    return operator, inputs, constants, settings


def model(*nodes, shape=("rows", 3), opset=18, outputs=None):
    made, stored, last = [], [], "x"
    for index, (operator, inputs, constants, settings) in enumerate(nodes):
        names = [last if name == "last" else name for name in inputs]
        for value in map(np.asarray, constants):
            names.append(f"c{len(stored)}")
            stored.append(numpy_helper.from_array(value, names[-1]))
        last = f"n{index}"
        made.append(helper.make_node(operator, names, [last], **settings))
    graph = helper.make_graph(
        made,
        "test",
        [helper.make_tensor_value_info("x", TensorProto.DOUBLE, shape)],
        [helper.make_tensor_value_info(n, TensorProto.DOUBLE, None) for n in outputs or [last]],
        stored,
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 1)]
    return helper.make_model(graph, opset_imports=opsets)


def save(folder, network, **options):
    onnx.save(network, path := folder / "network.onnx", **options)
    return path
