"""Khedr's mobile agent: it visits each site, takes its counts along, and comes home.

A long tour goes in legs, and the Learner keeps what each leg brings back. If the agent is lost,
only that leg starts again, so no site is counted twice.
"""

from collections import deque

from p2pnb.data.summary import Summary
from p2pnb.network.agent import Learnt, handles
from p2pnb.network.contents import Sender
from p2pnb.network.peer import Unreachable
from p2pnb.network.wire import Message
from p2pnb.privacy.disclosure import Disclosure
from p2pnb.protocols.counting import Counting, learn_from_total

LEG_SITES = 64


class Traveller(Message):
    """The mobile agent. It is data, never code."""

    itinerary: list[str]
    waits: bool
    """Whether it waits for a site that is out of reach, or leaves it for a later leg."""
    visited: list[str] = []  # noqa: RUF012  (msgspec copies an empty default)
    counts: list[Summary] = []  # noqa: RUF012
    """The running total of stacked rows, or else a summary for each site visited."""

    def exchanges(self, reply: "Traveller") -> int:
        return len(reply.visited)

    def discloses(self, sender: Sender) -> list[Disclosure]:
        owners = zip(self.visited) if len(self.counts) > 1 else [tuple(self.visited)]
        return [Disclosure(sites, "counts", part) for sites, part in zip(owners, self.counts, strict=False)]


class Mobile(Counting):
    name = "mobile"

    @handles
    async def host(self, sender: str, agent: Traveller) -> Traveller:
        peer = self.peer
        ahead, visited, counts = list(agent.itinerary), agent.visited, agent.counts
        if peer.name in ahead:
            ahead.remove(peer.name)
            visited, counts = [*visited, peer.name], [*counts, await self.own_summary()]
            if self.job.partition == "horizontal":
                counts = [await self.add(counts)]
        stop = next(filter(peer.can_reach, ahead), ahead[0] if ahead and agent.waits else None)
        if stop is None:
            return Traveller(ahead, agent.waits, visited, counts)
        return await peer.forward(stop, Traveller(ahead, agent.waits, visited, counts))

    async def learn(self) -> Learnt:
        visited: list[str] = []
        counts: list[Summary] = []
        ahead = self.peer.atlas.tour(self.peer.name, self.job.sites)
        for waits in False, True:
            legs = deque(ahead[start : start + LEG_SITES] for start in range(0, len(ahead), LEG_SITES))
            ahead = []
            while legs:
                agent = await self.travel(legs.popleft(), waits)
                visited += agent.visited
                counts += agent.counts
                ahead += agent.itinerary
        self.require(visited)
        if self.job.partition == "horizontal":
            return learn_from_total(self.job, counts, set(visited))
        return await self.finish(dict(zip(visited, counts, strict=True)))

    async def travel(self, leg: list[str], waits: bool) -> Traveller:
        """Send the agent round one leg, starting from here, without any site that has let it down."""
        while True:
            try:
                return await self.peer.ask(self.peer.name, Traveller(leg, waits))
            except Unreachable as error:
                if error.peer not in leg:
                    raise
                leg = [site for site in leg if site != error.peer]
