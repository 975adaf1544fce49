"""A torch model in production, watched by its predictions and by the epsilon* of its errors."""

import numpy as np
import torch
from torch import nn

import driftsieve

torch.manual_seed(101)


def records(count: int, limit: float) -> tuple[torch.Tensor, torch.Tensor]:
    x = torch.rand(count, 3) * 10
    return x, (x[:, 0] + x[:, 1] + 0.2 * torch.randn(count) > limit).long()


model = nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 2))
x, y = records(2000, limit=10)
optimizer = torch.optim.SGD(model.parameters(), lr=1)
for _ in range(150):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(x), y).backward()
    optimizer.step()
model.eval()

monitor = driftsieve.Monitor(prediction="guess", epsilon_of="user")
# The columns of a tensor are named x0, x1 and so on.
network = driftsieve.read_network(model, ranges={"x0": (0, 10), "x1": (0, 10), "x2": (0, 10)})
meter = driftsieve.EpsilonMeter(monitor, network)

before: list[float] = []
after: list[float] = []
for number in range(12):
    x, y = records(1000, limit=10 if number < 8 else 12)  # The world changes at record 8,000.
    output = monitor.update(x, y, predictions=model(x).argmax(dim=1))
    measured = meter.update(output)
    (before if number < 8 else after).extend(measured.values)
    for event in output.events + measured.events:
        if event.type in ("drift", "poisoning") or "epsilon" in event.evidence:
            print(event.position, event.type, event.summary)

print(f"Median epsilon* of its errors: {np.median(before):.3f}, then {np.median(after):.3f}.")
