"""The message sequence chart of a traced run: a lane for each peer, time running down."""

from collections import Counter
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from p2pnb.lab.report.network import evenly
from p2pnb.sim.clock import NS_PER_MS
from p2pnb.sim.trace import Mailing, Trace

MAX_LANES = 14
MAX_ARROWS = 400
MAX_SPANS = 600


class Arrow(NamedTuple):
    """Lanes are numbered from 0, and times are shares of the chart's height."""

    lanes: tuple[int, int]
    times: tuple[float, float]
    kind: str
    critical: bool
    words: str


class Stretch(NamedTuple):
    start: float
    end: float
    part: str


@dataclass(frozen=True)
class SequenceChart:
    lanes: list[str]
    ticks_ms: list[float]
    arrows: list[Arrow]
    path: list[Stretch]
    """What the critical path was spent on, from start to end."""
    omissions: list[str]


def sequence_chart(learner: str, traced: Trace, end_ns: int) -> SequenceChart:
    spans = traced.critical_path()
    on_path = (traced.steps[span.step].mailing for span in spans if span.step is not None)
    critical = {mailing.number: mailing for mailing in on_path if mailing is not None}
    peers = _lanes(learner, traced.mailings, list(critical.values()))
    lanes = {peer: lane for lane, peer in enumerate(peers[:MAX_LANES])}
    others = f"{len(peers) - MAX_LANES:,} others"
    kept = evenly(
        list(critical.values()), MAX_ARROWS // 2 if len(traced.mailings) > MAX_ARROWS else MAX_ARROWS
    )
    rest = [
        mailing
        for mailing in traced.mailings
        if mailing.number not in critical and (mailing.sender in lanes or mailing.receiver in lanes)
    ]
    kept = evenly(rest, MAX_ARROWS - len(kept)) + kept
    arrows = [_arrow(mailing, lanes, end_ns, mailing.number in critical) for mailing in kept]
    # Of very many spans, only those that cover a sampled instant are drawn.
    path = [
        Stretch(span.start_ns / end_ns, span.end_ns / end_ns, span.part)
        for span in spans
        if len(spans) <= MAX_SPANS or span.start_ns * MAX_SPANS // end_ns < span.end_ns * MAX_SPANS // end_ns
    ]
    omissions = [f"{len(kept):,} of {len(traced.mailings):,} messages"] * (len(kept) < len(traced.mailings))
    names = [*lanes, *[others] * (len(peers) > MAX_LANES)]
    return SequenceChart(names, _ticks_ms(end_ns), arrows, path, omissions)


def _ticks_ms(end_ns: int) -> list[float]:
    step_ns = next(
        step for power in count() for digit in (1, 2, 5) if (step := digit * 10**power) * 8 > end_ns
    )
    return [time_ns / NS_PER_MS for time_ns in range(0, end_ns + 1, step_ns)]


def _lanes(learner: str, mailings: list[Mailing], critical: list[Mailing]) -> list[str]:
    """Every peer that sent or was sent anything. If too many, those on the critical path come first."""
    active = Counter(peer for mailing in mailings for peer in (mailing.sender, mailing.receiver))
    if len(active) <= MAX_LANES:
        return list(dict.fromkeys([learner, *active]))
    on_path = [peer for mailing in critical for peer in (mailing.sender, mailing.receiver)]
    return list(dict.fromkeys([learner, *on_path, *(peer for peer, _ in active.most_common())]))


def _arrow(mailing: Mailing, lanes: dict[str, int], end_ns: int, critical: bool) -> Arrow:
    """A message that never arrived ends at the time that it began."""
    arrived_ns = mailing.sent_ns if mailing.delivered_ns is None else mailing.delivered_ns
    fate = "never arrived" if mailing.delivered_ns is None else f"arrived at {arrived_ns / NS_PER_MS:,.3f} ms"
    is_reply = mailing.role in ("reply", "refusal")
    return Arrow(
        (lanes.get(mailing.sender, MAX_LANES), lanes.get(mailing.receiver, MAX_LANES)),
        (mailing.sent_ns / end_ns, arrived_ns / end_ns),
        "lost" if mailing.delivered_ns is None else "reply" if is_reply else "request",
        critical,
        f"{mailing.type} {mailing.role}, {mailing.sender} to {mailing.receiver}, {mailing.size_bytes:,} bytes; "
        f"sent at {mailing.sent_ns / NS_PER_MS:,.3f} ms, {fate}",
    )
