"""Join the analysis of buses to the program that decodes them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from firmhand.drivers.instruments.sigrok.decode import annotate, describe
from firmhand.formats.captures.capture import Capture
from firmhand.formats.captures.decoders import Stage
from firmhand.model.deadline import Deadline
from firmhand.signals.buses.decoded import Decoded
from firmhand.signals.buses.spec import parse_spec
from firmhand.signals.buses.stack import decode_stack


def stages_of(spec: str, channel_names: Sequence[str]) -> list[Stage]:
    return parse_spec(spec, channel_names, describe)


def decode(capture: Capture, spec: str, folder: Path, deadline: Deadline) -> Decoded:
    stages = stages_of(spec, [line.name for line in capture.digital])
    return decode_stack(capture, stages, partial(annotate, folder=folder, deadline=deadline))
