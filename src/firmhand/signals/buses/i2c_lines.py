"""Find the STARTs and STOPs on an I2C bus, and tidy its lines for sigrok.

Follows NXP's UM10204. Times here are in FINE parts of a tick.
"""

from dataclasses import dataclass, replace

import numpy as np

from firmhand.formats.captures.capture import Digital
from firmhand.signals import edges
from firmhand.signals.edges import FINE, Mask, Ticks

CLOCKS_PER_BYTE = 9


@dataclass(frozen=True)
class Segments:
    """Each runs from a START to the next START or STOP, or to the end of the capture."""

    scl: Digital
    sda: Digital
    starts: Ticks
    ends: Ticks
    is_stopped: Mask
    is_cut: Mask
    first_clocks: Ticks  # as places among the rises of SCL
    bits: Ticks  # without the rise that only prepares the next START or STOP

    @property
    def is_whole(self) -> Mask:
        whole: Mask = (self.bits > 0) & (self.bits % CLOCKS_PER_BYTE == 0)
        return whole

    @property
    def is_plausible(self) -> bool:
        is_sound = (self.bits >= CLOCKS_PER_BYTE) & (self.bits % CLOCKS_PER_BYTE <= 1)
        return bool((is_sound & ~self.is_cut).sum() > (~is_sound & ~self.is_cut).sum())

    def tidied(self) -> dict[str, Digital]:
        """Without broken bytes: sigrok looks for no START or STOP in an address or an ACK."""
        rises = edges.rises(self.scl)
        broken = ~self.is_whole & ~self.is_cut
        empty = broken & (self.bits < CLOCKS_PER_BYTE)
        partial = broken & ~empty
        last = (self.first_clocks + self.bits)[partial]
        spare = last - self.bits[partial] % CLOCKS_PER_BYTE
        scl = edges.held(self.scl, rises[spare], rises[last], is_high=False)
        span = self.starts[empty], self.ends[empty]
        return {"scl": edges.held(scl, *span, True), "sda": edges.held(self.sda, *span, True)}


def segments_of(scl: Digital, sda: Digital, ticks: int) -> Segments:
    scl, sda = edges.finer(scl), edges.finer(sda)
    sda = _in_order(scl, sda, ticks * FINE)
    if scl.starts_high and not sda.starts_high:  # as after a trigger on the START's own edge
        presumed = replace(sda, starts_high=True, edges=np.insert(sda.edges, 0, 0))
        found = _segments(scl, presumed, ticks * FINE)
        if found.is_whole[0] and not found.is_cut[0]:
            return found
    return _segments(scl, sda, ticks * FINE)


def _segments(scl: Digital, sda: Digital, end: int) -> Segments:
    conditions = sda.edges[edges.high_at(scl, sda.edges)]
    is_stop = edges.high_at(sda, conditions)
    places = np.flatnonzero(~is_stop)
    starts, ends = conditions[places], np.append(conditions, end)[places + 1]
    is_cut = places == len(conditions) - 1
    first, after = np.searchsorted(edges.rises(scl), [starts, ends])
    bits = np.maximum(after - first - ~is_cut, 0)
    # Some controllers end a read within its last ACK, with no further clock.
    if len(scl.edges) > 2 * CLOCKS_PER_BYTE and np.diff(scl.edges).min() > FINE:
        is_read = edges.high_at(sda, edges.rises(scl).take(first + 7, mode="clip"))
        bits += is_read & ~is_cut & (bits > CLOCKS_PER_BYTE) & (bits % CLOCKS_PER_BYTE == 8)
    return Segments(
        scl, sda, starts, ends, np.append(is_stop, False)[places + 1], is_cut, first, bits
    )


def _in_order(scl: Digital, sda: Digital, end: int) -> Digital:
    """Where both lines change in one sample, SDA is taken to change while SCL is low.

    But not on a free bus, where it is a START, nor after a whole byte and before a rest.
    """
    rises, falls = edges.rises(scl), edges.falls(scl)
    with_rise, with_fall = edges.among(sda.edges, rises), edges.among(sda.edges, falls)
    moved = sda.edges - with_rise + with_fall
    if len(rises) < 2 or not (with_rise.any() or with_fall.any()):
        return replace(sda, edges=moved)
    rest = 2 * edges.usual_period(np.diff(rises), FINE)
    goes_high = edges.high_at(sda, sda.edges)
    is_condition = edges.high_at(scl, moved)
    following = np.searchsorted(scl.edges, sda.edges, "right")
    around = np.concatenate([[0, 0], scl.edges, [end]])
    may_stop = with_rise & goes_high & (around[following + 2] - sda.edges > rest)
    may_start = with_fall & ~goes_high
    has_rested = sda.edges - around[following] > rest
    clocks = np.searchsorted(rises, sda.edges, "right")
    is_free, began = False, None
    for at in np.flatnonzero(is_condition | may_stop | may_start).tolist():
        after_byte = began is not None and (clocks[at] - began) % CLOCKS_PER_BYTE == 1
        if is_condition[at]:
            is_free, began = bool(goes_high[at]), None if goes_high[at] else clocks[at]
        elif may_stop[at] and after_byte:
            moved[at] += 2
            is_free, began = True, None
        elif may_start[at] and (is_free or (began is None and has_rested[at])):
            moved[at] -= 2
            is_free, began = False, clocks[at]
    return replace(sda, edges=moved)
