"""Constructors of global objects that the start-up code never runs."""

import struct
from collections.abc import Iterator

from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.results import Finding, Likelihood, Outcome
from firmhand.firmware.image import Image
from firmhand.firmware.thumb.call_graph import call_graph
from firmhand.firmware.thumb.constants import may_be_built, places_of_word
from firmhand.formats.elf import Section
from firmhand.model.text import count, printable

_OF_THE_RUNTIME = ("frame_dummy", "register_fini", "__do_init", "__register_frame")
_NAMED = 3


def constructors_not_run(exam: Exam) -> Iterator[Outcome]:
    """It goes by the ELF alone, so that it costs a crash's report nothing."""
    for image in exam.program.images:
        for section in image.elf.sections:
            names = _constructors(image, section) if section.kind == "SHT_INIT_ARRAY" else []
            if names and not _is_walked(exam, image, section) and image is exam.running_image():
                yield Finding(
                    "constructors_not_run",
                    Likelihood.LIKELY,
                    "The constructors of global objects are never run, so those stay all zero",
                    (
                        f"{printable(section.name)} lists {count(len(names), 'function')}, "
                        f"such as {', '.join(names[:_NAMED])}",
                        "no code that can be reached has that list's address",
                    ),
                    "Call __libc_init_array() in the reset handler, before main.",
                )


def _constructors(image: Image, section: Section) -> list[str]:
    data = image.elf.data(section)
    symbols = (image.symbols.at(at & ~1) for at in struct.unpack_from(f"<{len(data) // 4}I", data))
    return [printable(each.name) for each in symbols if each and each.name not in _OF_THE_RUNTIME]


def _is_walked(exam: Exam, image: Image, section: Section) -> bool:
    """True when in doubt. An empty .preinit_array before it has the same address."""
    start = section.span.start
    holders = [image.symbols.at(place) for place in places_of_word(image, start)]
    if may_be_built(image, start) or any(
        each is None or each.name != "__libc_init_array" for each in holders
    ):
        return True
    graph = call_graph(exam.program) if holders else None
    return any(
        each and graph and (each.address in graph.live or not graph.live) for each in holders
    )
