"""Two River learners on a stream whose labels are attacked. One learns only what a guard clears."""

from river import linear_model, metrics
from river.datasets import synth

import driftsieve

exposed, guarded = linear_model.LogisticRegression(), linear_model.LogisticRegression()
exposed_accuracy, guarded_accuracy = metrics.Accuracy(), metrics.Accuracy()
guard = driftsieve.Guard(driftsieve.Monitor())

stream = synth.Hyperplane(seed=101, n_drift_features=0, noise_percentage=0)
for number, (x, truth) in enumerate(stream.take(12_000)):
    x = {name: 10 * (value - 0.5) for name, value in x.items()}
    # From record 5,000 on, an attacker calls two in five of the positives negative.
    y = 0 if number >= 5000 and number % 5 < 2 else truth
    if number >= 5000:
        exposed_accuracy.update(truth, exposed.predict_one(x))
        guarded_accuracy.update(truth, guarded.predict_one(x))

    exposed.learn_one(x, y)
    released = guard.update(x, y)
    for clean_x, clean_y in released.clean:
        guarded.learn_one(clean_x, clean_y)
    for event in released.events:
        if event.type in ("drift", "poisoning"):
            print(event.summary)

print(f"Accuracy under attack: {exposed_accuracy.get():.0%} exposed, ", end="")
print(f"{guarded_accuracy.get():.0%} guarded.")
