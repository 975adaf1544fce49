"""Opens an ONNX file and follows its nodes from the input to the outputs."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper, helper, numpy_helper

from driftsieve.errors import InputError
from driftsieve.networks import steps
from driftsieve.networks.chain import Chain, chain_of
from driftsieve.networks.graph import Graph, check_size, graph_of
from driftsieve.networks.onnx_constants import Constants
from driftsieve.networks.onnx_nodes import Call, apply
from driftsieve.networks.steps import Step

MAX_FILE_BYTES = 2**28
MAX_NODES = 2000
_MAX_OUTPUTS = 16
_OLDEST_OPSET = 7
_HOW_TO_EXPORT = (
    "export the network with torch.onnx.export(model.eval(), (example,), 'network.onnx'), "
    "skl2onnx or tf2onnx"
)
# A zip archive, as torch.save and Keras write, a bare pickle, and HDF5.
_SAVED_OBJECTS = (b"PK\x03\x04", b"\x80", b"\x89HDF")
# What onnx and numpy raise when a file's parts contradict each other.
_MALFORMED = (onnx.checker.ValidationError, ArithmeticError, LookupError, TypeError, ValueError)


def read_onnx(path: Path) -> Chain:
    """The ReLU network in an ONNX file. Anything else raises an `InputError` that names it."""
    graph = read_onnx_graph(path)
    with _explained(f"{path}: "):
        return chain_of(graph)


def read_onnx_graph(path: Path) -> Graph:
    """The classifier in an ONNX file, which may have other activations and skip connections."""
    with _explained(f"{path}: "):
        return _follow(_load(Path(path)))


@contextmanager
def _explained(prefix: str, subject: str = "the file") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
    except OSError as error:
        raise InputError(f"{prefix}cannot be read: {error.strerror or error}") from None
    except _MALFORMED as error:
        raise InputError(f"{prefix}{subject} is not valid ONNX: {str(error)[:300]}") from None


def _load(path: Path) -> onnx.ModelProto:
    with path.open("rb") as file:
        too_large = path.stat().st_size > MAX_FILE_BYTES
        data = b"" if too_large else file.read(MAX_FILE_BYTES + 1)
    if too_large or len(data) > MAX_FILE_BYTES:
        raise InputError(f"the file is over {MAX_FILE_BYTES >> 20} MiB, which is the limit")
    if data.startswith(_SAVED_OBJECTS):
        raise InputError(
            "this is an archive or a pickle, which could run code and is never loaded; "
            + _HOW_TO_EXPORT
        )
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        model = onnx.ModelProto()
    if not (model.graph.output and model.opset_import):
        raise InputError(f"this is not an ONNX file, or it is cut short; {_HOW_TO_EXPORT}")
    if len(model.graph.node) > MAX_NODES:
        raise InputError(f"the network has over {MAX_NODES:,} nodes, which is the limit")
    if len(model.graph.output) > _MAX_OUTPUTS:
        raise InputError(f"the network has over {_MAX_OUTPUTS} outputs, which is the limit")
    _load_weights(model.graph, path.parent)
    return model


def _load_weights(graph: onnx.GraphProto, folder: Path) -> None:
    inline = (item.t for node in graph.node for item in node.attribute if item.HasField("t"))
    tensors = [*graph.initializer, *inline]
    check_size(sum(abs(prod(tensor.dims)) for tensor in tensors))
    for tensor in filter(external_data_helper.uses_external_data, tensors):
        # The last length counts. With it, no more is read than the size checked above.
        length = prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        tensor.external_data.add(key="length", value=str(length))
        try:
            # onnx refuses links, and paths that leave the folder.
            external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        except (onnx.checker.ValidationError, OSError, ValueError) as error:
            raise InputError(
                f"its weights must be in a whole, plain file in the same folder: {error}"
            ) from None


def _follow(model: onnx.ModelProto) -> Graph:
    graph, context = model.graph, _context(model)
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    constants = Constants(stored, context.opset_imports)
    results = dict([_input([given for given in graph.input if given.name not in stored])])
    unread = dict(enumerate(graph.node, 1))
    outputs = []
    for output in graph.output:
        for number, node in _take_needed(unread, output.name):
            name = f" {node.name[:60]!r}" if node.name else ""
            place = f"node {number}{name} ({node.op_type[:60]})"
            with _explained("", place):
                _read_node(node, place, results, constants, context)
        if output.name not in results:
            raise InputError(f"the output {output.name!r} is not computed from the input")
        outputs.append(results[output.name])
        if outputs[-1].origin.kind == "class":
            break  # The class is known, however any later output words its chances.
    return graph_of(outputs)


def _read_node(
    node: onnx.NodeProto,
    place: str,
    results: dict[str, Step],
    constants: Constants,
    context: onnx.checker.C.CheckerContext,
) -> None:
    if node.domain not in ("", "ai.onnx.ml"):
        raise InputError(f"{place} is from {node.domain[:60]!r}, which is not supported")
    onnx.checker.check_node(node, context)
    if any(name in results or name in constants.values for name in node.output):
        raise ValueError("it writes a name that is already taken")
    if node.op_type == "Shape" or not any(name in results for name in node.input):
        constants.compute(node, results, place)
        return
    inputs = [
        results[name] if name in results else constants.operand(name, node, place)
        for name in node.input
    ]
    made = apply(Call(node, inputs, context.opset_imports.get("", 0), place))
    results.update(zip(node.output, made, strict=False))


def _context(model: onnx.ModelProto) -> onnx.checker.C.CheckerContext:
    versions = {"" if o.domain == "ai.onnx" else o.domain: o.version for o in model.opset_import}
    if versions.get("", _OLDEST_OPSET) < _OLDEST_OPSET and not all(
        node.domain or node.op_type == "Identity" for node in model.graph.node
    ):
        raise InputError(f"opset {versions['']} is too old; export with {_OLDEST_OPSET} or later")
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = model.ir_version, versions
    return context


def _input(inputs: list[onnx.ValueInfoProto]) -> tuple[str, Step]:
    if len(inputs) != 1:
        raise InputError(
            f"the network has {len(inputs)} inputs; export it with one, of shape (rows, features)"
        )
    shape = [axis.dim_value for axis in inputs[0].type.tensor_type.shape.dim]
    if len(shape) > 1 and shape[0] <= 0:
        shape[0] = steps.SOME_ROWS
    if min(shape, default=0) <= 0:
        raise InputError(f"the input {inputs[0].name!r} must state its number of features")
    return inputs[0].name, steps.start(shape)


def _take_needed(
    unread: dict[int, onnx.NodeProto], output: str
) -> list[tuple[int, onnx.NodeProto]]:
    """Remove the nodes on which `output` depends, and give them in order."""
    wanted, needed = {output}, []
    for number in reversed(list(unread)):
        if wanted.intersection(unread[number].output):
            wanted.update(filter(None, unread[number].input))
            needed.append((number, unread.pop(number)))
    return needed[::-1]
