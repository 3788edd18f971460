"""The rule by which the comparison with other debuggers counts answers."""

from benchmarks.peers.judging import judge, judge_chain


def test_silence_is_not_wrong_but_an_invention_is():
    truth = {"a": 1, "b": {2, 3}, "c": 4, "d": 5}
    claims = {"a": 1, "b": 3, "c": None, "d": 6, "invented": 7, "used": 8}
    assert judge(truth, claims, unasked={"used": range(9)}) == (4, 2, 2)


def test_a_chain_counts_in_order_between_its_handler_and_its_start_up_code():
    truth = ["read", "poll", "main"]
    assert judge_chain(truth, ["handler", "read", "poll", "main", "start"]) == (3, 3, 0)
    assert judge_chain(truth, ["poll", "read", "stale", "main"]) == (3, 2, 2)
