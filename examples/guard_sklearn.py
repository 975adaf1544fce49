"""Two scikit-learn learners on batches with flipped labels. One is behind a guard."""

import numpy as np
from sklearn.naive_bayes import GaussianNB

import driftsieve

rng = np.random.default_rng(101)
weights = rng.normal(size=8)
exposed, guarded = GaussianNB(), GaussianNB()
guard = driftsieve.Guard(driftsieve.Monitor())

for number in range(30):
    X = rng.normal(size=(500, 8))
    y = (X @ weights > 0).astype(int)
    if number >= 8:  # An attacker calls two in five of the positives negative.
        y[rng.random(500) < 0.4] = 0

    exposed.partial_fit(X, y, classes=[0, 1])
    released = guard.update(X, y)
    for rows, labels in released.clean:
        guarded.partial_fit(rows, labels, classes=[0, 1])
    for event in released.events:
        if event.type in ("drift", "poisoning"):
            print(event.summary)

X = rng.normal(size=(5000, 8))
y = (X @ weights > 0).astype(int)
print(f"Accuracy: {exposed.score(X, y):.0%} exposed, {guarded.score(X, y):.0%} guarded.")
