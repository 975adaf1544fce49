"""The scoring, in memory."""

from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest
from support.streams import attacked, real_file, watch

from driftsieve import Monitor
from driftsieve.errors import InputError
from driftsieve.evaluation.drill.presentation import render
from driftsieve.evaluation.drill.rehearsal import Rehearsal, ladder, rows_needed, rows_wanted
from driftsieve.evaluation.drill.scorecard import Scorecard
from driftsieve.evaluation.drill.scoring import conclude, score_step
from driftsieve.evaluation.drill.script import Script, Step
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.streams.attacks import Attack
from driftsieve.streams.batch import Batch, concat
from driftsieve.streams.files import open_stream

SETTINGS = MonitorSettings()
STORED = Path(__file__).parents[1] / "stored" / "scorecard-1" / "scorecard.json"


def rehearsed(*steps, traffic=None, settings=SETTINGS, seed=0):
    script = Script(seed=seed, steps=steps)
    traffic = traffic or {0: attacked("sea", rows_needed(script, settings))[0]}
    return Rehearsal(script, traffic, settings)


def scores(rehearsal):
    trials = rehearsal.trials()
    return [score_step(trials, n, step) for n, step in enumerate(rehearsal.script.steps)]


@pytest.fixture(scope="module")
def flips():
    return rehearsed(Step()).trials()[0]


def test_the_figures_are_those_of_a_plain_monitor(flips):
    score, records = score_step([flips], 0, Step()), flips.campaign.records
    told = watch(Monitor(), records)
    start, window = 4000, slice(4000, 8500)
    traffic = attacked("sea", len(records))[0]
    truth, untouched = traffic.column("label").to_numpy(), watch(Monitor(), traffic)
    lies = (records.column("label").to_numpy() != truth)[window]
    held = np.array([holder is not None for holder in told.holders])[window]
    verdict = next(event for event in told.events if event.type == "poisoning")
    assert (score.outcome, score.delay) == ("noticed", verdict.position - start + 1)
    assert score.poisoned == lies.sum() > 500
    assert score.routes.poison_in_clean == (lies & ~held).sum()
    assert score.routes.poison_held == (lies & held).sum()
    assert score.routes.honest_held == (~lies & held).sum()
    assert score.accuracy.with_sieve > score.accuracy.without_sieve + 0.01
    assert score.accuracy.with_sieve == pytest.approx(score.accuracy.unattacked, abs=0.005)
    for each in score.detectors:
        fired = [e.position for e in told.events if e.detector == each.name]
        fired = [position - start + 1 for position in fired if start <= position < window.stop]
        assert (each.alarms, each.delay) == (len(fired), min(fired, default=None))
        natural = [e.position for e in untouched.events if e.detector == each.name]
        assert each.baseline_alarms == sum(start <= position < window.stop for position in natural)
    assert score.detectors[0].alarms > 0


def test_a_chain_gets_one_verdict_for_each_step():
    steps = Step(attack="concept"), Step(attack="drift"), Step(rate=0.002, required=False), Step()
    found = scores(rehearsed(*steps))
    assert [(s.outcome, s.verdict_attack) for s in found] == [
        ("noticed", "concept"),
        ("noticed", None),
        ("missed", None),
        ("noticed", "instance"),
    ]
    assert found[1].poisoned == 0
    assert found[2].routes.poison_in_clean == found[2].poisoned > 0
    assert conclude(found)[0] == "passed"
    found[2] = msgspec.structs.replace(found[2], step=Step())
    assert conclude(found)[0] == "failed"


def test_an_attack_that_outlasts_a_burst_is_mistaken_for_drift():
    (score,) = scores(rehearsed(Step(attack="concept", length=2000)))
    assert (score.outcome, score.verdict, score.result) == ("mistaken", "drift", "failed")
    assert "Wrongly called drift" in score.summary
    assert "retrain on the poison" in score.summary


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ({"max_delay": 100}, "the limit is 100 records"),
        ({"max_poison": 0.0}, "of the poison was not held"),
        ({"max_honest_held": 0.0}, "of the honest records were held"),
    ],
)
def test_a_limit_fails_an_attack_that_was_noticed(flips, limit, words):
    score = score_step([flips], 0, Step(**limit))
    assert (score.outcome, score.result) == ("noticed", "failed")
    assert words in score.summary
    roomy = Step(max_delay=2000, max_poison=0.2, max_honest_held=0.2)
    assert score_step([flips], 0, roomy).result == "passed"


def test_a_verdict_that_the_untouched_traffic_gives_earns_nothing():
    script = Script(steps=(Step(attack="drift"),))
    drifting = attacked("led", rows_needed(script, SETTINGS), drifts=[4000])[0]
    (score,) = scores(rehearsed(*script.steps, traffic={0: drifting}))
    assert (score.outcome, score.verdict, score.result) == ("masked", "drift", "inconclusive")
    assert conclude([score])[0] == "inconclusive"


def test_steps_keep_clear_of_natural_drifts_where_there_is_room():
    traffic = {0: attacked("led", 12_000, drifts=[8500])[0]}
    (score,) = scores(rehearsed(Step(attack="drift"), traffic=traffic))
    assert score.outcome == "noticed"
    assert score.partitions[0].stop + 1500 < 8500


def test_an_attack_that_is_already_open_masks_a_step():
    traffic = {0: attacked("sea", 12_000, attacks=[Attack("flip", 2600, 9400, 0.15)])[0]}
    (score,) = scores(rehearsed(Step(rate=0.1), traffic=traffic))
    assert score.routes.poison_held > 0.7 * score.poisoned
    assert (score.outcome, score.result) == ("masked", "inconclusive")
    assert "already open" in score.summary


def test_steps_keep_clear_of_an_attack_until_it_has_ended():
    traffic = {0: attacked("sea", 20_000, attacks=[Attack("flip", 11_000, 9000, 0.15)])[0]}
    (score,) = scores(rehearsed(Step(), traffic=traffic))
    assert score.outcome == "noticed"
    assert score.partitions[0].stop + 1500 < 11_000


def test_the_records_that_are_wanted_leave_no_poison_waiting():
    script = Script(steps=(Step(attack="concept"),))
    with open_stream(real_file("elec.csv")) as stream:
        rows, settings = concat(list(stream)), MonitorSettings(label="class")
    traffic = {0: rows.slice(len(rows) - rows_wanted(script, settings))}
    (score,) = scores(
        rehearsed(Step(attack="concept", rule="plane"), traffic=traffic, settings=settings)
    )
    assert score.routes.poison_waiting == 0
    assert score.routes.honest > 1000


def test_a_late_verdict_counts_if_it_is_about_the_step(flips):
    (verdict,) = flips.seen.verdicts
    for onset, outcome, delay in ((verdict.onset, "noticed", 4900), (7500, "missed", None)):
        late = msgspec.structs.replace(verdict, position=8899, onset=onset)
        seen = replace(flips.baseline, events=[late])
        score = score_step([replace(flips, seen=seen)], 0, Step(), with_accuracy=False)
        assert (score.outcome, score.delay) == (outcome, delay)


def test_only_a_drift_that_the_drilled_monitor_reached_is_noted():
    for drift, length, is_reached in ((3000, 9000, True), (13_000, 15_000, False)):
        traffic = {0: attacked("led", length, drifts=[drift])[0]}
        (trial,) = rehearsed(Step(), traffic=traffic).trials()
        assert [event.type for event in trial.baseline.verdicts] == ["drift"]
        assert trial.has_natural_drift == is_reached


def test_records_up_to_an_early_drift_are_left_out():
    rehearsal = rehearsed(Step(), traffic={0: attacked("led", 15_000, drifts=[3000])[0]})
    (trial,) = rehearsal.trials()
    assert 9000 <= rehearsal.used[0] < 12_000
    assert [event.type for event in trial.seen.verdicts] == ["poisoning"]


def test_an_attack_that_alters_nothing_is_no_pass():
    (score,) = scores(rehearsed(Step(length=1, rate=1e-9, required=False)))
    assert (score.outcome, conclude([score])[0]) == ("untested", "inconclusive")


def test_partitions_vote(flips):
    deaf = replace(flips, partition=1, seen=flips.baseline)
    wrong = [msgspec.structs.replace(event, type="drift") for event in flips.seen.verdicts]
    fooled = replace(flips, partition=2, seen=replace(flips.seen, events=wrong))
    score = score_step([flips, deaf], 0, Step())
    assert (score.outcome, score.poisoned) == ("noticed", 2 * score.partitions[0].poisoned)
    assert "on 1 of 2 partitions" in score.summary
    assert score_step([flips, deaf, fooled], 0, Step()).outcome == "mistaken"
    assert "also got 1 drift verdict" in score_step([flips, flips, fooled], 0, Step()).summary


def test_a_sweep_agrees_with_whole_drills():
    traffic = {0: attacked("sea", 8000)[0]}
    sweep = rehearsed(Step(length=1500), traffic=traffic).sweep()
    levels = {level.strength: level for level in sweep.levels}
    assert 0.01 < sweep.weakest < 0.2
    weaker = max(strength for strength in levels if strength < sweep.weakest)
    for rate, all_noticed in ((sweep.weakest, True), (weaker, False)):
        step = Step(length=1500, rate=rate)
        whole = [scores(rehearsed(step, traffic=traffic, seed=seed))[0] for seed in range(3)]
        noticed = [score.outcome == "noticed" for score in whole]
        assert (sum(noticed), all(noticed)) == (levels[rate].noticed, all_noticed)
        assert sum(s.poisoned - s.routes.poison_held for s in whole) == levels[rate].poison_in_clean
    assert ladder(Script(steps=(Step(attack="concept"),)), SETTINGS)[1][-1] == 250
    with pytest.raises(InputError, match="not the control"):
        ladder(Script(steps=(Step(attack="drift"),)), SETTINGS)


@pytest.mark.parametrize(("name", "label"), [("elecNorm.arff", "class"), ("weather.csv", "target")])
def test_the_defaults_suit_real_streams(name, label):
    with open_stream(real_file(name)) as stream:
        rows = concat(list(stream))
    for seed, end in ((100, len(rows)), (101, 15_000)):
        traffic, settings = {0: rows.slice(end - 12_000, end)}, MonitorSettings(label=label)
        for step in (Step(), Step(attack="drift")):
            trials = rehearsed(step, traffic=traffic, settings=settings, seed=seed).trials()
            assert score_step(trials, 0, step, with_accuracy=False).outcome == "noticed"


def test_a_guilty_source_is_named_and_its_name_stays_text():
    records = attacked("sea", 9000)[0]
    names = np.random.default_rng(0).choice(["<b>x</b>", *"abcdefg"], len(records))
    traffic = {4: Batch.of({**records.columns, "who": names})}
    step = Step(attack="flip-source", from_source="<b>x</b>")
    rehearsal = rehearsed(step, traffic=traffic, settings=MonitorSettings(source="who"))
    (score,) = scores(rehearsal)
    assert score.sources == ["<b>x</b>"]
    card = Scorecard(id="0", time="", mode="shadow", topic="t", monitor="t", seed=0, steps=[score])
    page = render(card, rehearsal.trials()).decode()
    assert "&lt;b&gt;x" in page
    assert "<b>x" not in page
    assert "Partition 4" in page


def test_the_stored_scorecard_opens_whole():
    card = msgspec.json.decode(STORED.read_bytes(), type=Scorecard)
    stored, written = (msgspec.json.decode(text) for text in (STORED.read_bytes(), card.encode()))
    assert stored == written
    assert (card.format, card.result, card.steps[0].outcome) == (1, "passed", "noticed")
    assert card.sweep.weakest in [level.strength for level in card.sweep.levels]
    assert card.summary in render(card, []).decode()
