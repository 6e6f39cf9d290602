"""Khedr's stationary agents under cost model 2: one request to each site for each of the three counts."""

from p2pnb.network.agent import Learnt, handles
from p2pnb.network.wire import Discreet
from p2pnb.protocols.counting import Counts, Level, Surveying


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
            for level in Level.ROWS, Level.CLASSES:
                # These show an empty join before any site gives away an attribute.
                await self.weigh(await self.gather(Count(level)), stacks)
        return await self.finish(await self.gather(Count(Level.VALUES)))
