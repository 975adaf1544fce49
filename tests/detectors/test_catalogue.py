import numpy as np
import pytest

from driftsieve.detectors import HDDMA, catalogue
from driftsieve.errors import InputError

CONTRACT = (
    "DDM EDDM ECDD FHDDM RDDM WSTD ADWIN KSWIN PageHinkley HDDMA HDDMW MannWhitneyU Threshold"
)


@pytest.mark.parametrize("name", ["HDDMA", "HDDM-A", "hddm_a", " Hddm A "])
def test_a_name_may_be_spelt_in_any_usual_way(name):
    assert catalogue.find(name).kind is HDDMA


@pytest.mark.parametrize("name", [*CONTRACT.split(), "RRBMDD"])
def test_each_detector_is_built_from_its_name_and_defaults(name):
    assert type(catalogue.build(name, catalogue.find(name).defaults)).__name__ == name


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("DMM", {}, "no detector 'DMM'; choose from ADWIN, "),
        ("ScalarDetector", {}, "no detector"),
        (None, {}, "no detector None"),
        ("ddm", {"delta": 1}, "DDM has no parameter 'delta'; it has warm_start, "),
        ("adwin", {"delta": 2}, "ADWIN: delta must lie strictly between 0 and 1"),
        ("rrbm-dd", {}, "RRBMDD takes features and labels"),
    ],
)
def test_a_mistake_is_named(name, parameters, message):
    with pytest.raises(InputError, match=message):
        catalogue.build_scalar(name, parameters)


@pytest.mark.parametrize("name", CONTRACT.split())
def test_it_accepts_real_values_if_it_sees_a_rise_in_them(name):
    values = np.repeat([0.01, 0.9], 500)
    alarms = catalogue.build(name).update_many(values)
    assert catalogue.find(name).accepts_real_values == bool(len(alarms))
