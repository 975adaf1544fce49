"""The Intel Berkeley Lab readings (Bodik et al., 2004), with the sensor as the class."""

from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from driftsieve.streams.batch import Batch
from driftsieve.streams.generators import LABEL
from driftsieve.streams.input_file import InputFile
from driftsieve.streams.reading import shown
from driftsieve.streams.recorded import Batches
from driftsieve.streams.text_file import Block, TextFile

_MEASURES = ("temperature", "humidity", "light", "voltage")
# One space comes before each field, even an empty one, and a line may stop early.
_LINE = (
    r"^(?P<day>\d{4}-\d\d-\d\d) (?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d(?:\.\d*)?)"
    + "".join(rf"(?: (?P<{name}>[-+.\deE]*))?" for name in ("epoch", LABEL, *_MEASURES))
    + r"\s*$"
)
# Leaving out the readings with no such sensor gives the paper's 58 classes.
_SENSORS = pa.array([str(sensor) for sensor in range(1, 59)])
_BATCH_ROWS = 16_384


def read_intel_lab(path: Path, features: int) -> Batches:
    """The readings in order of time. The file has them by sensor, so it is read whole first."""
    with ExitStack() as resources:
        file = TextFile(InputFile(path, resources))
        table = pa.concat_tables([_readings(file, block) for block in file.blocks()])
    table = table.sort_by([("day", "ascending"), ("time", "ascending")]).drop_columns("day")
    for batch in table.to_batches(_BATCH_ROWS):
        yield Batch.of(batch)


def _readings(file: TextFile, block: Block) -> pa.Table:
    lines = pc.utf8_trim_whitespace(pa.array(block.lines(), pa.string()))
    fields = pc.extract_regex(lines, _LINE)
    if (row := pc.index(pc.and_(fields.is_null(), pc.not_equal(lines, "")), True).as_py()) >= 0:
        raise file.error(
            "expected date, time, epoch, sensor and four measures, separated by spaces, "
            f"found {shown(lines[row].as_py())}",
            block.first_line + row,
        )
    fields = fields.drop_null()
    fields = fields.filter(pc.is_in(fields.field(LABEL), _SENSORS))
    hour, minute, second = (
        fields.field(part).cast(pa.float64()).to_numpy() for part in ("hour", "minute", "second")
    )
    columns = {"day": fields.field("day"), "time": 3600 * hour + 60 * minute + second}
    return pa.table(columns | {name: fields.field(name) for name in ("epoch", *_MEASURES, LABEL)})
