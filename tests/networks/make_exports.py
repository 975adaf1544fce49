"""Writes `exports/`: real exporters' files, and the classes that their sources give some points.

Needs scikit-learn, skl2onnx and onnxscript, which the tests themselves do not.
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from torch import nn

FOLDER = Path(__file__).parent / "exports"
MEAN, SPREAD = [40.0, 200.0, 0.0], [10.0, 90.0, 1.0]
X = np.random.default_rng(0).normal(MEAN, SPREAD, (300, 3)).round(2)
SCORE = (X[:, 0] - 40) / 10 + np.abs(X[:, 2]) - (X[:, 1] - 200) / 90
TWO, THREE = np.where(SCORE > 0.7, "fraud", "fine"), np.digitize(SCORE, [0, 1.5])


class Tabular(nn.Module):
    def __init__(self, outputs):
        super().__init__()
        self.register_buffer("mean", torch.tensor(MEAN))
        self.register_buffer("std", torch.tensor(SPREAD))
        self.body = nn.Sequential(
            nn.Linear(3, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(0.1), nn.Linear(8, outputs)
        )

    def forward(self, x):
        logits = self.body((x.view(x.size(0), -1) - self.mean) / (self.std + 1e-6))
        single = self.body[-1].out_features == 1
        return logits.sigmoid().squeeze(-1) if single else logits.log_softmax(1)


def scikit_learn_exports():
    def network():
        return MLPClassifier((6, 5), random_state=0, learning_rate_init=0.02)

    for name, scaler, classifier, labels, dtype in [
        ("sklearn-mlp-two", StandardScaler(), network(), TWO, "f4"),
        ("sklearn-mlp-three", MinMaxScaler(), network(), 10 * THREE + 3, "f4"),
        ("sklearn-logistic-two", StandardScaler(), LogisticRegression(), TWO, "f4"),
        ("sklearn-logistic-three", StandardScaler(), LogisticRegression(), THREE + 1, "f4"),
        ("sklearn-logistic-float64", StandardScaler(), LogisticRegression(), TWO, "f8"),
    ]:
        pipeline = make_pipeline(scaler, classifier).fit(X, labels)
        onnx.save(to_onnx(pipeline, X[:1].astype(dtype)), FOLDER / f"{name}.onnx")
        yield name, pipeline.predict(X).astype(str)


def torch_exports():
    x = torch.tensor(X, dtype=torch.float32)
    for outputs in (1, 3):
        torch.manual_seed(0)
        model = Tabular(outputs)
        optimiser = torch.optim.Adam(model.parameters(), 0.05)
        loss = nn.BCELoss() if outputs == 1 else nn.NLLLoss()
        target = torch.tensor(SCORE > 0.7).float() if outputs == 1 else torch.tensor(THREE)
        for _ in range(60):
            optimiser.zero_grad()
            loss(model(x), target).backward()
            optimiser.step()
        scores = model.eval()(x)
        classes = (scores > 0.5).long() if outputs == 1 else scores.argmax(1)
        for exporter, options in {
            "dynamo": {"dynamic_shapes": ({0: "rows"},)},
            "script": {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": {0: "rows"}}},
        }.items():
            path = FOLDER / f"torch-{exporter}-{outputs}.onnx"
            torch.onnx.export(model, (x[:2],), path, external_data=False, **options)
            exported = onnx.load(path)
            for node in exported.graph.node:  # These hold the paths of this machine.
                node.ClearField("metadata_props")
            onnx.save(exported, path)
            yield path.stem, classes.numpy().astype(str)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    classes = dict([*scikit_learn_exports(), *torch_exports()])
    np.savez_compressed(FOLDER / "classes.npz", x=X, **classes)
