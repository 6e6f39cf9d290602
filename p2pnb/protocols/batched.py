"""Khedr's stationary agents under cost model 2: one request to each site for each of the three counts."""

from p2pnb.models.join import any_match
from p2pnb.network.agent import Learnt, handles
from p2pnb.network.wire import Discreet
from p2pnb.protocols.counting import Counts, Level, Surveying, empty_join, scan_ns


class Count(Discreet):
    level: Level


class Batched(Surveying):
    name = "batched"

    @handles
    async def count(self, sender: str, request: Count) -> Counts:
        return Counts(await self.own_summary(request.level))

    async def learn(self) -> Learnt:
        # Stacked rows need no plan, and their three counts fit in one reply.
        if self.job.partition != "horizontal":
            stacks = await self.find_stacks()
            # This shows that no keys match before any site gives away a class or an attribute.
            sizes = await self.gather(Count(Level.ROWS))
            parts = [[sizes[site] for site in stack] for stack in stacks]
            if not await self.peer.compute(scan_ns(sizes.values()), any_match, parts, self.job.target):
                raise empty_join(self.job)
            # The paper asks for this, though the third count repeats it.
            await self.gather(Count(Level.CLASSES))
        return await self.finish(await self.gather(Count(Level.VALUES)))
