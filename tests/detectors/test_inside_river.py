"""The detectors as parts of River's models."""

import subprocess
import sys

import numpy as np
import pytest
from river import drift, forest, naive_bayes

from driftsieve.detectors import ADWIN, DDM, HDDMA, HDDMW, catalogue
from driftsieve.detectors.in_river import InRiver

ON_ERRORS = "ADWIN DDM ECDD EDDM FHDDM HDDMA HDDMW KSWIN MannWhitneyU PageHinkley RDDM WSTD"
CHANGE, ROWS = 500, 1000


def hits(model):
    """Test and then train on a stream with 5% noise, whose labels are reversed halfway."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=ROWS)
    labels = (x > 0) ^ (np.arange(ROWS) >= CHANGE) ^ (rng.random(ROWS) < 0.05)
    right = []
    for value, label in zip(x.tolist(), labels.tolist(), strict=True):
        right.append(model.predict_one({"x": value}) == label)
        model.learn_one({"x": value}, label)
    return right


def retraining(detector, background=True):
    return drift.DriftRetrainingClassifier(naive_bayes.GaussianNB(), detector, background)


def test_the_model_does_not_recover_without_a_detector():
    assert np.mean(hits(naive_bayes.GaussianNB())[-200:]) < 0.2


@pytest.mark.parametrize("name", ON_ERRORS.split())
def test_a_retraining_classifier_recovers_from_a_drift(name):
    # River passes over an alarm that comes with a warning, as most of EDDM's do.
    model = retraining(catalogue.build(name), background=name != "EDDM")
    assert np.mean(hits(model)[-200:]) > 0.8


@pytest.mark.parametrize("name", ["DDM", "EDDM", "HDDMA", "HDDMW"])
def test_background_training_goes_as_with_rivers_own_detector(name):
    assert hits(retraining(catalogue.build(name))) == hits(
        retraining(getattr(drift.binary, name)())
    )


@pytest.mark.parametrize("kind", [DDM, HDDMA, HDDMW])
def test_rivers_clone_copies_a_bare_detector_and_renews_a_wrapped_one(kind):
    bare, wrapped = retraining(kind()), retraining(InRiver(kind()))
    expected = hits(bare.clone())
    assert hits(bare) == hits(wrapped) == expected
    np.testing.assert_equal(wrapped.clone().drift_detector.detector.snapshot(), kind().snapshot())
    assert hits(wrapped.clone()) == expected
    assert "GaussianNB" in repr(wrapped)


def test_a_forest_clones_a_detector_for_each_tree():
    def grown(kind):
        detectors = {"drift_detector": kind(delta=0.001), "warning_detector": kind(delta=0.01)}
        return forest.ARFClassifier(n_models=2, seed=1, **detectors)

    ours = grown(ADWIN)
    assert hits(ours) == hits(grown(drift.ADWIN))
    assert ours.n_drifts_detected()


def test_importing_the_detectors_does_not_import_river():
    code = "import sys, driftsieve.detectors.catalogue; sys.exit('river' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
