"""ONNX files are read as their exporters and ONNX's own evaluator understand them, or refused."""

import pickle
import subprocess
import sys

import numpy as np
import onnx
import pytest
from networks.graphs import EXPORTS, model, node, save
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

from driftsieve.errors import InputError
from driftsieve.networks import onnx_file
from driftsieve.networks.onnx_file import read_onnx

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
W, V, SQUARE = RNG.normal(size=(3, 5)), RNG.normal(size=(5, 3)), RNG.normal(size=(3, 3))
B, ROW = RNG.normal(size=5), RNG.random(3) + 0.5
DENSE, RELU, HEAD = node("MatMul", W), node("Relu"), node("MatMul", V)
NORM = (B + 3, B, B / 2, B**2)

SAME_LOGITS = {
    "keras": model(DENSE, node("Add", B), node("Mul", B), node("Add", B), RELU, HEAD),
    "keras, norm not folded": model(
        node("Add", ROW, 1e-3, inputs=()),
        node("Sqrt"),
        node("Reciprocal"),
        node("Mul", inputs=("n2", "x")),
        DENSE,
    ),
    "gemm": model(node("Gemm", W.T, B, transB=1, alpha=0.5, beta=-2.0), RELU, node("Gemm", V)),
    "scaler": model(node("Sub", ROW[None]), node("Div", ROW), DENSE, RELU, HEAD, node("Neg")),
    "ml scaler": model(node("Scaler", offset=ROW, scale=[2.0], domain="ai.onnx.ml"), DENSE),
    "constant first": model(
        node("Constant", inputs=(), value=onnx.numpy_helper.from_array(ROW)),
        node("Sub", inputs=("n0", "x")),
        DENSE,
    ),
    "norm after relu": model(DENSE, RELU, node("BatchNormalization", *NORM, epsilon=0.5), HEAD),
    "no change": model(
        node("Cast", to=TensorProto.DOUBLE),
        node("Unsqueeze", [1]),
        DENSE,
        node("Flatten"),
        node("Dropout", 0.5, False),
        node("Reshape", [0, -1]),
        node("Identity"),
        RELU,
    ),
    "transposed weight": model(
        node("Transpose", W.T, inputs=()), node("MatMul", inputs=("x", "n0"))
    ),
    "old opset": model(node("Unsqueeze", axes=[1]), DENSE, node("Squeeze", axes=[1]), opset=9),
}
SINGLE = (DENSE, RELU, node("MatMul", np.array([[1.0], [-1], [1], [-1], [0]])), node("Sub", 0.5))
SAME_CLASSES = {
    "softmax": model(DENSE, RELU, HEAD, node("Softmax")),
    "log of softmax": model(DENSE, node("Softmax", axis=1), node("Log"), outputs=["n2", "n0"]),
    "log-softmax": model(DENSE, node("LogSoftmax"), opset=11),
    "sigmoid": model(*SINGLE, node("Sigmoid"), node("Squeeze", [1])),
}
REFUSED = {
    r"node 2 'act' \(Elu\) is not a supported": model(DENSE, node("Elu", name="act"), HEAD),
    r"node 2 \(Tanh\).*auto_lirpa": model(DENSE, node("Tanh"), HEAD),
    r"node 2 \(Add\).*auto_lirpa": model(node("MatMul", SQUARE), node("Add", inputs=("x", "n0"))),
    r"\(Softmax\) does not work along": model(DENSE, node("Softmax", axis=0)),
    r"\(ArgMax\) does not work along": model(DENSE, node("ArgMax")),
    r"\(MatMul\) does not work along": model(DENSE, shape=("rows", 2, 3)),
    "over a single output": model(*SINGLE, node("Softmax")),
    "only at the end": model(DENSE, node("Softmax"), node("Neg")),
    "separate yes/no": model(DENSE, node("Sigmoid")),
    "class is unclear": model(*SINGLE, node("Sigmoid"), node("Sub", 0.9)),
    "transposes the rows": model(node("Gemm", SQUARE, transA=1), shape=(3, 3)),
    "rows first": model(node("Gemm", inputs=("x", "x")), shape=(3, 3)),
    r"has shape \(3, 1\)": model(node("Add", ROW[:, None]), DENSE, shape=(3, 3)),
    "only with a constant": model(node("Mul", inputs=("x", "x")), DENSE),
    "division by zero": model(node("Div", np.arange(3.0)), DENSE),
    "must be finite": model(node("MatMul", W * np.nan)),
    "overflow": model(node("Mul", 1e200), node("Mul", 1e200), DENSE),
    "only floats": model(node("Div", 2), DENSE),
    "rounds to INT64": model(node("Cast", to=TensorProto.INT64), DENSE),
    "rounds to FLOAT16": model(node("Cast", to=TensorProto.FLOAT16), DENSE),
    r"\(Dropout\) is in training": model(DENSE, node("Dropout", 0.5, True)),
    "n\\) is in training": model(DENSE, node("BatchNormalization", *NORM, training_mode=1)),
    "shape of a batch": model(
        node("Shape", end=1),
        node("Cast", to=TensorProto.DOUBLE),
        node("Div", inputs=("x", "n1")),
        DENSE,
    ),
    "computes weights": model(
        node("RandomNormal", inputs=(), shape=[3]), node("Add", inputs=("x", "n0")), DENSE
    ),
    "come from both": model(DENSE, RELU, HEAD, outputs=["n1", "n2"]),
    "is from 'com.example'": model(DENSE, node("Relu", domain="com.example")),
    "Unrecognized attribute": model(DENSE, node("Relu", alpha=0.1)),
    "takes 5 inputs, but the input gives 3": model(HEAD),
    "number of features": model(DENSE, shape=("rows", "features")),
    "too old": model(DENSE, opset=6),
    "no Linear": model(RELU),
    "each of the 5 classes once": model(
        DENSE, node("ZipMap", classlabels_int64s=[1, 2, 3, 4, 4], domain="ai.onnx.ml")
    ),
    "over 2,000 nodes": model(DENSE, *[RELU] * 2000),
    "20,000 wide": model(RELU, shape=(1, 20_000)),
    "weights, which is the limit": model(RELU, node("MatMul", np.ones(9000)), shape=(1, 9000)),
}


def evaluate(network):
    return ReferenceEvaluator(network).run(None, {"x": X})[0]


@pytest.mark.parametrize("path", sorted(EXPORTS.glob("*.onnx")), ids=lambda path: path.stem)
def test_a_real_export_predicts_what_its_source_did(path):
    with np.load(EXPORTS / "classes.npz") as stored:
        x, expected = stored["x"], stored[path.stem]
    chain = read_onnx(path)
    assert (chain.labels is None) == path.stem.startswith("torch")
    assert len(set(expected)) == chain.classes
    labels = np.array(chain.labels or range(chain.classes), str)
    np.testing.assert_array_equal(labels[chain.predict(x)], expected)


@pytest.mark.parametrize("network", SAME_LOGITS.values(), ids=SAME_LOGITS)
def test_the_chain_computes_the_graphs_logits(network, tmp_path):
    chain = read_onnx(save(tmp_path, network))
    np.testing.assert_allclose(chain.logits(X), evaluate(network), atol=1e-6)


@pytest.mark.parametrize("network", SAME_CLASSES.values(), ids=SAME_CLASSES)
def test_a_tail_changes_no_class(network, tmp_path):
    scores = evaluate(network)
    expected = scores.argmax(1) if scores.ndim == 2 else scores > 0.5
    assert len(set(expected)) > 1
    np.testing.assert_array_equal(read_onnx(save(tmp_path, network)).predict(X), expected)


@pytest.mark.parametrize("shape", [(3,), (1, 3), (64, 3), (None, 1, 3)])
def test_the_size_of_the_exported_batch_does_not_matter(shape, tmp_path):
    chain = read_onnx(save(tmp_path, model(DENSE, node("Softmax"), shape=shape)))
    np.testing.assert_allclose(chain.logits(X), X @ W)


@pytest.mark.parametrize(("message", "network"), REFUSED.items(), ids=list(REFUSED))
def test_anything_else_is_refused_by_name(message, network, tmp_path):
    with pytest.raises(InputError, match=f"network.onnx: .*{message}"):
        read_onnx(save(tmp_path, network))


def test_external_weights_are_read_from_the_models_folder_only(tmp_path):
    (folder := tmp_path / "model").mkdir()
    path = save(folder, model(DENSE), save_as_external_data=True, location="w", size_threshold=0)
    np.testing.assert_allclose(read_onnx(path).logits(X), X @ W)
    (folder / "short").write_bytes((folder / "w").read_bytes()[:-8])
    outside = (folder / "w").rename(tmp_path / "w")
    (folder / "link").symlink_to(outside)
    for location in ("w", "short", "../w", str(outside), "link"):
        network = onnx.load(path, load_external_data=False)
        network.graph.initializer[0].external_data[0].value = location
        path.write_bytes(network.SerializeToString())
        with pytest.raises(InputError, match="plain file in the same folder"):
            read_onnx(path)


@pytest.mark.parametrize(
    ("message", "content"),
    [
        ("never loaded; export the network with torch.onnx.export", pickle.dumps([1])),
        ("never loaded", b"PK\x03\x04"),
        ("not an ONNX file", b""),
        ("not an ONNX file", b"a,b\n1,2\n"),
        ("cut short", model(DENSE).SerializeToString()[:100]),
        ("which is the limit", bytes(2**20 + 1)),
    ],
    ids=range(6),
)
def test_other_files_are_refused(message, content, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_file, "MAX_FILE_BYTES", 2**20)
    (path := tmp_path / "model.pt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_onnx(path)


@pytest.mark.parametrize("name", ["sklearn-mlp-two", "sklearn-logistic-three", "torch-script-1"])
def test_a_damaged_file_is_read_or_refused_but_never_crashes(name, tmp_path):
    whole, refused = np.fromfile(EXPORTS / f"{name}.onnx", np.uint8), 0
    rng = np.random.default_rng(0)
    for _ in range(150):
        damaged = whole.copy()
        damaged[rng.integers(len(whole))] = rng.integers(256)
        damaged.tofile(path := tmp_path / "damaged.onnx")
        try:
            read_onnx(path)
        except InputError:
            refused += 1
    assert refused > 30


def test_reading_needs_no_torch():
    code = (
        "import sys; sys.modules['torch'] = None\n"
        "from driftsieve.networks import onnx_file, ranges_file; onnx_file.read_onnx(sys.argv[1])"
    )
    subprocess.run([sys.executable, "-c", code, EXPORTS / "torch-dynamo-3.onnx"], check=True)
