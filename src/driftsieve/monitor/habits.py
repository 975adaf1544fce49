"""How the stream behaves when nothing is wrong, learned from the blocks that were trusted."""

import math
from dataclasses import dataclass, field

from driftsieve.learners.network import Opinion
from driftsieve.monitor.blocks import BLOCK_ROWS, Block
from driftsieve.monitor.label_noise import LabelNoise
from driftsieve.monitor.novelty import Streak
from driftsieve.monitor.signals import Baseline, Wander, guessing_error

_RARE = 0.06
_CHANCE_DEVIATIONS = 3
_SAMPLED_BLOCKS = 10
_SAMPLE_SPACING = 4 * BLOCK_ROWS


@dataclass
class TrackRecord:
    errors: Baseline = field(default_factory=Baseline)
    # Campaigns are long, and over their length a short season evens out.
    contradictions: Baseline = field(default_factory=lambda: Baseline(wander=Wander(0.1)))

    def learn(self, opinion: Opinion) -> None:
        self.errors.learn(opinion.errors, len(opinion.doubts))
        self.contradictions.learn(opinion.contradictions, len(opinion.doubts))

    def take_level_of(self, opinions: list[Opinion]) -> None:
        """Accept the rates in these opinions as the usual ones."""
        rows = sum(len(opinion.doubts) for opinion in opinions)
        self.errors.restart(sum(each.errors for each in opinions) / rows, len(opinions))
        contradictions = sum(each.contradictions for each in opinions)
        self.contradictions.restart(contradictions / rows, len(opinions))


@dataclass
class Habits:
    """They follow a named campaign too, so that a drift or a burst on top of it is noticed."""

    built_in: TrackRecord = field(default_factory=TrackRecord)
    live: TrackRecord | None = None
    lagging: TrackRecord | None = None
    user_errors: Baseline = field(default_factory=Baseline)
    noise: LabelNoise = field(default_factory=lambda: LabelNoise(0.0, 0.0))
    variety: float = 0.5
    """The error rate of guessing, which is low where one class has nearly all the rows."""
    streak: Streak = field(default_factory=Streak)
    sample: list[Block] = field(default_factory=list)
    """A few quiet blocks, to say what moved and to tell hard rows from poisoned ones."""

    @property
    def steady(self) -> TrackRecord:
        return self.lagging or self.built_in

    @property
    def nimble(self) -> TrackRecord:
        return self.live or self.built_in

    @property
    def has_rare_classes(self) -> bool:
        return self.variety < _RARE

    def learn(self, block: Block) -> None:
        self.built_in.learn(block.built_in)
        if block.user_predictions:
            self.user_errors.learn(block.user_errors, block.user_predictions)
        if block.testimony:
            self.learn_testimony(block)

    def learn_testimony(self, block: Block) -> None:
        if block.testimony:
            self.streak.learn(block.labels)
            self.live, self.lagging = self.live or TrackRecord(), self.lagging or TrackRecord()
            self.live.learn(block.testimony.live)
            self.lagging.learn(block.testimony.lagging)

    def keep_sample(self, block: Block) -> None:
        is_full = len(self.sample) == _SAMPLED_BLOCKS
        if not is_full or block.start >= self.sample[-1].start + _SAMPLE_SPACING:
            self.sample = [*self.sample[is_full:], block]
            self.variety += (guessing_error(block.labels) - self.variety) / len(self.sample)

    def expect_standing_noise(self, latest: list[Opinion]) -> None:
        """Raise a level that rests on few blocks to the noise's, unless the noise has gone."""
        # Of random labels, a half contradict any model and a quarter outrage it.
        usual, standing = self.built_in.contradictions, self.noise.standing
        expected = standing / 4 * sum(len(each.doubts) for each in latest)
        missing = expected - sum(each.outrages for each in latest)
        if usual.rate < standing / 2 and missing < _CHANCE_DEVIATIONS * math.sqrt(expected):
            usual.restart(standing / 2, usual.blocks)

    def take_level_of(self, blocks: list[Block], *, of_witness: bool = True) -> None:
        self.built_in.take_level_of([block.built_in for block in blocks])
        if self.live and self.lagging and of_witness:
            self.live.take_level_of([block.nimble for block in blocks])
            self.lagging.take_level_of([block.steady for block in blocks])
        if predictions := sum(block.user_predictions for block in blocks):
            errors = sum(block.user_errors for block in blocks)
            self.user_errors.restart(errors / predictions, len(blocks))
