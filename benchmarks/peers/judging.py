"""One rule for every debugger: a fact is stated rightly, stated wrongly, or not stated."""

from typing import NamedTuple

_ALWAYS_A_CALLER = "Reset_Handler"


class Score(NamedTuple):
    facts: int = 0
    right: int = 0
    wrong: int = 0

    def __add__(self, other):
        return Score(*(ours + theirs for ours, theirs in zip(self, other, strict=True)))

    def __str__(self):
        return f"{self.right}" + (f", and {self.wrong} wrong" if self.wrong else "")


def judge(truth, claims, unasked=None):
    """A truth that is a set or a range is met by any member. A claim that is in neither `truth`
    nor `unasked` is an invention. A claim of None is no answer."""
    known = (unasked or {}) | truth
    right, wrong = set(), set()
    for key, claim in claims.items():
        if claim is not None:
            fact = known.get(key)
            is_true = claim in fact if isinstance(fact, set | range) else claim == fact
            (right if is_true else wrong).add(key)
    return Score(len(truth), len(right & truth.keys()), len(wrong))


def judge_chain(truth, named):
    """Innermost first. Frames before the first true one are the handler's, and those beyond the
    outermost are start-up code: neither is judged."""
    ahead, right, wrong = list(truth), 0, 0
    for name in named:
        if name in ahead:
            ahead, right = ahead[ahead.index(name) + 1 :], right + 1
        elif right and ahead and name not in (None, _ALWAYS_A_CALLER):
            wrong += 1
    return Score(len(truth), right, wrong)
