"""Each attack does what its name says, to the rows that it names, with the traffic's own values."""

import numpy as np
import pytest

from driftsieve.agents.settings_sources import read_file
from driftsieve.errors import InputError
from driftsieve.evaluation.drill.campaign import aim, stage
from driftsieve.evaluation.drill.script import Script, Step
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.streams.batch import Batch

ROWS, START, LENGTH = 9000, 3000, 4000
SETTINGS = MonitorSettings(label="y", source="who", id="n", prediction="guess")
_rng = np.random.default_rng(0)
TRAFFIC = Batch.of(
    {
        "n": np.arange(ROWS),
        "size": _rng.random(ROWS),
        "city": _rng.choice(["Delft", "Gouda"], ROWS),
        "who": _rng.choice([1, 2, 3], ROWS, p=[0.6, 0.3, 0.1]),
        "guess": _rng.choice(["Up", "Down"], ROWS),
        "y": _rng.choice(["Up", "Down", "Flat"], ROWS, p=[0.5, 0.3, 0.2]),
    }
)


def staged(*steps, seed=0, partition=0, settings=SETTINGS):
    script = aim(Script(seed=seed, steps=steps), [TRAFFIC], settings)
    return stage(script, TRAFFIC, START, settings, partition)


def values(batch, name):
    return np.array(batch.column(name).to_pylist())


def changes(batch):
    differ = {name: values(batch, name) != values(TRAFFIC, name) for name in TRAFFIC.columns}
    return {name: rows for name, rows in differ.items() if rows.any()}


@pytest.mark.parametrize(
    ("step", "columns", "share"),
    [
        ({"attack": "flip"}, {"y"}, 0.2),
        ({"attack": "flip-class"}, {"y"}, 0.35 * 0.5),
        ({"attack": "flip-source"}, {"y"}, 0.3),
        ({"attack": "features"}, {"size", "city"}, 0.4),
        ({"attack": "features", "alter": ("size",), "rate": 0.1}, {"size"}, 0.1),
        ({"attack": "ramp", "rate": 0.4}, {"y"}, 0.2),
        ({"attack": "concept"}, {"y"}, 1),
        ({"attack": "concept", "rule": "one-label"}, {"y"}, 0.8),
        ({"attack": "concept", "rule": "plane"}, {"y"}, None),
    ],
)
def test_poison_is_exactly_what_was_changed(step, columns, share):
    campaign = staged(step := Step(length=LENGTH, **step))
    changed, window = changes(campaign.records), campaign.poisoned[START : START + LENGTH]
    assert set(changed) == columns
    assert (np.any(list(changed.values()), axis=0) == campaign.poisoned).all()
    assert window.sum() == campaign.poisoned.sum()
    assert window.mean() == pytest.approx(share, abs=0.025) if share else window.mean() >= 0.3
    assert not changes(campaign.truth)
    for name in columns:
        assert set(values(campaign.records, name)) <= set(values(TRAFFIC, name))
    assert staged(step).records.columns == campaign.records.columns


def test_seeds_and_partitions_hit_other_rows():
    first = staged(Step()).poisoned
    assert (first != staged(Step(), seed=1).poisoned).any()
    assert (first != staged(Step(), partition=1).poisoned).any()


def test_aimed_flips_keep_to_their_class_and_source():
    campaign = staged(Step(attack="flip-class", from_class="FLAT", to_class="down"))
    assert set(values(TRAFFIC, "y")[campaign.poisoned]) == {"Flat"}
    assert set(values(campaign.records, "y")[campaign.poisoned]) == {"Down"}
    campaign = staged(Step(attack="flip-source", from_source=3.0, to_class="up"))
    assert set(values(TRAFFIC, "who")[campaign.poisoned]) == {3}
    assert set(values(TRAFFIC, "y")[campaign.poisoned]) == {"Down", "Flat"}


def test_a_ramp_rises_evenly():
    hit = staged(Step(attack="ramp", length=6000, rate=0.6)).poisoned[START:]
    assert hit.reshape(3, -1).mean(axis=1) == pytest.approx([0.1, 0.3, 0.5], abs=0.03)


def test_a_drift_is_the_new_truth_and_stays_under_later_attacks():
    campaign = staged(Step(attack="drift", length=1000, pause=500), Step(length=2000))
    assert campaign.spans == [range(3000, 4000), range(4500, 6500)]
    assert np.flatnonzero(changes(campaign.truth)["y"]).tolist() == list(range(START, ROWS))
    before, after = values(TRAFFIC, "y")[START:], values(campaign.truth, "y")[START:]
    assert len(set(zip(before, after, strict=True))) == 3
    lies = values(campaign.records, "y") != values(campaign.truth, "y")
    assert (lies == campaign.poisoned).all()
    assert lies.sum() == lies[4500:6500].sum() > 300


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"attack": "flip-class", "from_class": "left"}, "no class 'left'.*up, down, flat"),
        ({"attack": "flip-class", "from_class": ""}, "no class ''"),
        ({"attack": "flip-class", "from_class": "up", "to_class": "UP"}, "are both 'up'"),
        ({"attack": "flip-source", "from_source": 9}, "no source '9'.*1, 2, 3"),
        ({"attack": "features", "alter": ("n",)}, "no feature 'n'.*city, size"),
    ],
)
def test_a_name_that_the_traffic_lacks_is_refused(step, words):
    with pytest.raises(InputError, match=words):
        staged(Step(**step))


def test_traffic_that_cannot_be_attacked_is_refused():
    with pytest.raises(InputError, match="name it with --source"):
        staged(Step(attack="flip-source"), settings=MonitorSettings(label="y"))
    with pytest.raises(InputError, match="only one class"):
        aim(Script(steps=(Step(),)), [Batch.of({"x": [1, 2], "y": [0, 0]})], SETTINGS)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "missing required field `steps`"),
        ("[[step]]", "did you mean `steps`"),
        ("[[steps]]\nattack = 'flop'", r"one of .*flip-class.*steps\[0\].attack"),
        ("[[steps]]\n[[steps]]\nrate = 20", r"<= 1.0.*steps\[1\].rate"),
        ("[[steps]]\nrate = nan", r"steps\[0\].rate"),
        ("[[steps]]\nattack = 'drift'\nrate = 0.5", r"not for drift.*steps\[0\]"),
        ("[[steps]]\n" * 101, "length <= 100"),
        ("[[steps]\n", "line 1"),
    ],
    ids=range(8),
)
def test_a_mistake_in_a_scenario_names_its_place(text, words, tmp_path):
    (path := tmp_path / "plan.toml").write_text(text)
    with pytest.raises(InputError, match=f"plan.toml: .*{words}"):
        read_file(Script, path)
