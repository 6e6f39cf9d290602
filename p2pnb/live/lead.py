"""The Learner's side of a run: gather the peers, say go, learn, and add up what it cost."""

import asyncio
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from p2pnb.errors import Failed
from p2pnb.live import limits
from p2pnb.live.channel import Channel
from p2pnb.live.connection import Connection, Declined, printable
from p2pnb.live.control import Answer, Excuses, Invitation, Plan, Tally
from p2pnb.live.frames import Frame, FrameReader, Kind, Violation
from p2pnb.live.host import Host
from p2pnb.live.session import Session
from p2pnb.network.agent import Learnt
from p2pnb.network.job import Job, Settings
from p2pnb.network.outcome import Outcome, SiteCost
from p2pnb.network.peer import Refusal, Unreachable

_POLL_S = 0.05

Check = Callable[[Job, Mapping[str, Answer]], None]
"""Given the answers of the sites that are present, raises `Failed` if the run must not start."""


class Lead(Session):
    def __init__(
        self, host: Host, frames: FrameReader, settings: Settings, seed: int, allow_partial: bool = True
    ) -> None:
        super().__init__(
            host, frames, host.name, secrets.token_hex(8), Invitation(settings, seed, host.codebook)
        )
        self.sites: list[str] = []
        self._allow_partial = allow_partial
        self._answers: dict[str, Answer] = {}
        self._guests: list[Channel] = []
        self._ready: dict[str, Excuses] = {}
        self._tallies: dict[str, Tally] = {}
        self._polled: set[str] = set()
        self._dismissing = False

    async def conduct(
        self, peers: Sequence[str], sites: Sequence[str], check: Check | None = None
    ) -> Outcome:
        """Run the protocol with `peers`. Of `sites`, any that says that it has no table is left out."""
        try:
            try:
                await self._gather(peers, sites, check)
            except Failed as failure:
                return self._outcome(str(failure), 0.0)
            result = await self._learn()
            time_ms = self.elapsed_ms
            await self._collect_tallies(self.part.protocol.lingers and isinstance(result, Learnt))
            return self._outcome(result, time_ms)
        finally:
            await self._dismiss()

    async def _gather(self, peers: Sequence[str], sites: Sequence[str], check: Check | None) -> None:
        self.log.info("this site's owner starts %s", self.settings.protocol)
        await self.prepare()
        self._answers[self.name] = self.acceptance()
        channels = [self.channel(name) for name in peers]
        for channel in channels:
            self.spawn(channel.keep_dialling(partial(self._invite, channel.name)), is_chore=True)
        await self.until(lambda: all(channel.up or channel.excuse for channel in channels))
        self._guests = [channel for channel in channels if channel.up]
        members = [self.name, *(guest.name for guest in self._guests)]
        absent = {channel.name: channel.excuse for channel in channels if not channel.up}
        self.tally.excuses |= absent
        self.sites = [site for site in sites if site not in self._answers or self._answers[site].has_table]
        job = replace(self.part.job, sites=self.sites, allow_partial=self._allow_partial)
        self.part = self.part._replace(job=job)
        if check is not None:
            check(job, {site: self._answers[site] for site in self.sites if site in members})
        self.adopt(Plan(members, self.sites, absent))
        await self._put_to_guests(Frame.of(Kind.MEET, self.plan), self._ready.__contains__)

    async def _invite(self, name: str) -> Connection:
        if self._dismissing:  # A peer that has hung up would take another invitation for a new run.
            raise Declined("has left the run")
        go = self._excuses_for(name) if self.started else None
        connection, answer = await self.greet(name, replace(self.invitation, plan=self.plan, go=go))
        self._answers[name] = answer
        if answer.refusal:
            connection.close()
            raise Declined(printable(answer.refusal))
        return connection

    def _excuses_for(self, name: str) -> Excuses:
        """The peers that should have dialled one, and never will."""
        return {
            dialler: f"cannot connect to {name}, which {excuses[name]}"
            for dialler, excuses in self._ready.items()
            if name in excuses
        }

    async def _put_to_guests(self, frame: Frame, answered: Callable[[str], bool]) -> None:
        """Wait for each guest that stays connected, within reason: one may be dialling a dead address."""
        breaks = {guest: guest.breaks for guest in self._guests if guest.up}
        for guest in self._guests:
            guest.post(frame)
        with suppress(TimeoutError):
            async with asyncio.timeout(limits.GREETING_S + limits.SILENCE_S):
                await self.until(lambda: all(answered(to.name) or to.breaks > n for to, n in breaks.items()))

    async def _learn(self) -> Learnt | str:
        self.start({})
        for guest in self._guests:
            guest.post(Frame.of(Kind.GO, self._excuses_for(guest.name)))
        limit_ms = self.settings.max_time_ms
        try:
            async with asyncio.timeout(limit_ms and limit_ms / 1000) as limit:
                learnt = await self.agent.learn()
            self.part.job.require(learnt.contributors)
            return learnt
        except (Failed, Unreachable) as error:
            return str(error)
        except Refusal as refusal:
            return f"{self.name} refused: {refusal}"
        except TimeoutError:
            if not limit.expired():
                raise
            return f"not finished by max_time_ms = {limit_ms:,.15g}"

    async def _collect_tallies(self, lingers: bool) -> None:
        """If peers go on after the Learner, the network is quiet once two polls find it idle and alike."""
        before, deadline_s = None, 0.0
        while True:
            self._polled.clear()
            self._tallies[self.name] = replace(self.current_tally())
            await self._put_to_guests(Frame(Kind.POLL), self._polled.__contains__)
            busy = any(self._tallies[name].busy for name in (self.name, *self._polled))
            if not lingers or (self._tallies == before and (not busy or self.loop.time() > deadline_s)):
                return
            if self._tallies != before:
                before, deadline_s = dict(self._tallies), self.loop.time() + self._patience_s
            await asyncio.sleep(_POLL_S)

    async def _dismiss(self) -> None:
        self._dismissing = True
        try:
            self._guests = [channel for channel in self.channels.values() if channel.up]
            await self._put_to_guests(Frame(Kind.END), lambda name: False)
        finally:
            self.close()

    def steer(self, sender: str, frame: Frame) -> None:
        match frame.kind:
            case Kind.READY:
                self._ready[sender] = frame.content(Excuses)
            case Kind.TALLY:
                self._tallies[sender] = frame.content(Tally)
                self._polled.add(sender)
            case _:
                raise Violation(f"a {frame.kind.name} frame out of turn")
        self.notify()

    def _outcome(self, result: Learnt | str, time_ms: float) -> Outcome:
        own = self._tallies.pop(self.name, self.tally)
        tallies = self._tallies | {self.name: own}  # The Learner's own excuses have the last word.
        every = tallies.values()
        informed_ms = sorted(tally.informed_ms for tally in every if tally.informed_ms is not None)
        self.log.info("ended: %s", result if isinstance(result, str) else "learnt")
        return Outcome(
            learnt=result if isinstance(result, Learnt) else None,
            failure=result if isinstance(result, str) else "",
            excuses={name: printable(reason) for tally in every for name, reason in tally.excuses.items()},
            time_ms=time_ms,
            exchanges=sum(tally.exchanges for tally in every),
            messages=sum(tally.messages for tally in every),
            hops=sum(tally.hops for tally in every),
            bytes=sum(tally.bytes_out for tally in every),
            site_costs={site: _cost(tallies.get(site, Tally())) for site in self.sites},
            informed=[(when_ms, peers) for peers, when_ms in enumerate(informed_ms, 1)],
        )


def _cost(tally: Tally) -> SiteCost:
    return SiteCost(tally.bytes_in, tally.bytes_out, round(tally.compute_ms, 3))
