"""Make a case's calls, on the bug and on its twin, and judge the answers."""

import contextlib
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.casebook.case import Case
from benchmarks.casebook.staging import staged
from firmhand.model.answer import Answer
from firmhand.model.errors import FirmhandError
from tests.support.labs import Lab


@dataclass(frozen=True)
class Visit:
    answers: list[Answer]
    packets: int
    names_the_cause: bool

    @property
    def text(self):
        return "\n".join(answer.text for answer in self.answers)

    @property
    def accusations(self):
        """All that it says is wrong."""
        found = ["the bug's cause"] if self.names_the_cause else []
        for answer in self.answers:
            found += ["a crash"] if answer.data.get("crashed") else []
            found += [each["code"] for each in answer.data.get("findings", ())]
            found += (answer.data.get("decoded") or {}).get("findings", ())
        return found


@dataclass(frozen=True)
class Verdict:
    case: Case
    bug: Visit
    twin: Visit

    @property
    def is_on_target(self):
        is_quick = len(self.bug.answers) <= self.case.calls_allowed
        return self.bug.names_the_cause and is_quick and not self.twin.accusations


def judge(case):
    return Verdict(case, visit(case), visit(case.twin()))


def visit(case):
    """By a bench that has never had the probe. It stops calling once the cause is named."""
    with (
        tempfile.TemporaryDirectory() as name,
        contextlib.ExitStack() as board,
        contextlib.closing(Lab(Path(name))) as lab,
    ):
        lab.allowed = {"write"}
        packets = board.enter_context(staged(case, lab.folder, lab.timeline))
        before, answers, is_named = packets(), [], False
        for operation, arguments in case.calls:
            answers.append(_answer(lab, operation, arguments))
            said = "\n".join(answer.text for answer in answers)
            if is_named := all(re.search(pattern, said) for pattern in case.says):
                break
        return Visit(answers, packets() - before, is_named)


def _answer(lab, operation, arguments):
    try:
        return lab.call(operation, **arguments)
    except FirmhandError as error:
        return Answer(str(error), {}, ok=False)
