"""The Learner's side of a secure product: the output layer."""

from itertools import combinations

import numpy as np

from p2pnb.errors import Failed, InputError
from p2pnb.models.classifier import choose
from p2pnb.models.naive_bayes import NaiveBayes, posteriors
from p2pnb.network.agent import Learnt
from p2pnb.network.peer import CELL_NS
from p2pnb.network.wire import Message
from p2pnb.privacy.disclosure import Disclosure
from p2pnb.privacy.log_lanes import LogLanes, add
from p2pnb.protocols.secure_product.messages import Announce, CountClasses, Meet, Met, Score, Train, Trained
from p2pnb.protocols.secure_product.party import NEEDS, Party, batch_rows

MAX_MEETINGS = 1000
"""In a row. Each restart of a party takes another."""

_FIX = 'correct the tables, or set learn.protocol = "batched"'


class SecureProduct(Party):
    name = "secure-product"
    partitions = ("vertical",)

    async def learn(self) -> Learnt:
        trained = await self.ask_parties(Train())
        rows, lanes = _test_rows(trained), self.lanes(any(party.gaussian for party in trained.values()))
        await self.introduce(lanes)
        priors, others = await self.priors(), [site for site in self.job.sites if site != self.peer.name]
        probabilities, size = np.empty((len(priors.classes), rows)), batch_rows(lanes, priors)
        for batch, start in enumerate(range(0, rows, size)):
            scores, part = await self.gather_scores(batch, lanes), probabilities[:, start : start + size]
            cost_ns = len(scores) * part.size * lanes.words * CELL_NS
            chosen = await self.peer.compute(cost_ns, _classify, scores, lanes, priors, part)
            if start + size < rows:  # The next batch need not wait for this news.
                self.peer.send(others, Announce(batch, chosen))
            else:
                await self.peer.ask_all(others, Announce(batch, chosen))
        opened = [Disclosure(tuple(others), "scores of the rows to classify")] if others else []
        return Learnt(None, self.job.sites, classified=(priors.classes, probabilities.T), opened=opened)

    async def ask_parties(self, request: Message) -> dict:
        replies = await self.peer.ask_all(self.job.sites, request)
        if len(replies) < len(self.job.sites):
            raise Failed("secure-product needs every site")
        return replies

    async def priors(self) -> NaiveBayes:
        if self.peer.name in self.job.sites:
            return (await self.training()).model
        reply = await self.peer.ask(self.job.sites[0], CountClasses())
        return NaiveBayes.from_summaries([reply.summary], self.job.target, self.job.settings.alpha)

    async def introduce(self, lanes: LogLanes) -> None:
        """Have the parties make masks, and see that they hold the same rows."""
        for _ in range(MAX_MEETINGS):
            met = await self.ask_parties(Meet(lanes.gaussian))
            if len({party.terms for party in met.values()}) == 1:
                return _compare(met)
        raise Failed("the parties keep restarting")

    async def gather_scores(self, batch: int, lanes: LogLanes) -> list[bytes]:
        for _ in range(MAX_MEETINGS):
            scores = (await self.ask_parties(Score(batch))).values()
            if len(terms := {party.terms for party in scores}) == 1 and all(terms):
                return [party.masked for party in scores]
            await self.introduce(lanes)
        raise Failed("the parties keep restarting")


def _test_rows(trained: dict[str, Trained]) -> int:
    for site, party in trained.items():
        if party.flaw:
            raise InputError(f"{NEEDS}, but {site} {party.flaw}: {_FIX}")
    sizes = {party.test_rows for party in trained.values()}
    if 0 in sizes or len(sizes) > 1:
        raise InputError(
            "secure-product pools no model, so every site needs the same rows to classify: "
            "give data.test or data.holdout"
        )
    return sizes.pop()


def _compare(met: dict[str, Met]) -> None:
    for one, other in combinations(met, 2):
        tags = zip(("keys", "classes for some keys"), met[one].tags[other], met[other].tags[one], strict=True)
        for what, mine, theirs in tags:
            if mine != theirs:
                raise InputError(f"{NEEDS}, but {one} and {other} have different {what}: {_FIX}")


def _classify(scores: list[bytes], lanes: LogLanes, priors: NaiveBayes, probabilities: np.ndarray) -> bytes:
    """The output layer. Fills in `probabilities`, classes by rows, and returns each row's class."""
    total = np.zeros((lanes.words, *probabilities.shape), np.uint64)
    for masked in scores:
        add(total, np.frombuffer(masked, "<u8").reshape(total.shape))
    found = posteriors(lanes.decode(total), priors.log_priors)
    probabilities[...] = found.T
    return choose(found).astype(np.min_scalar_type(len(probabilities) - 1).newbyteorder("<")).tobytes()
