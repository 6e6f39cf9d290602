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
            # This shows that no keys match before any site gives away a class or an attribute.
            await self.weigh(await self.gather(Count(Level.ROWS)), stacks)
            await self.gather(
                Count(Level.CLASSES)
            )  # The paper asks for it, though the third count repeats it.
        return await self.finish(await self.gather(Count(Level.VALUES)))
