"""Paths of least latency, found on demand and kept until they break."""

from collections import Counter
from heapq import heappop, heappush
from math import inf

from p2pnb.sim.hardware import Host, Link

Route = tuple[Link, ...]

_HOPS_BOUND = 1 << 21  # A path's length is its latency times this, plus its hops to settle ties.


class _Search:
    """Dijkstra's algorithm from one host over the links that are up, a step at a time."""

    def __init__(self, root: Host) -> None:
        self.length = {root: 0}
        self.homeward: dict[Host, Link] = {}
        self.frontier = [(0, 0, root)]
        self.work = 0

    def step(self) -> Host:
        """Settle the nearest host of the frontier."""
        length, _, host = heappop(self.frontier)
        known = self.length
        if length == known[host]:
            for link in host.links.values():
                self.work += 1
                if link.up and (via := length + link.latency_ns * _HOPS_BOUND + 1) < known.get(link.to, inf):
                    known[link.to] = via
                    self.homeward[link.to] = link.back
                    heappush(self.frontier, (via, self.work, link.to))
        return host

    def route_home(self, host: Host) -> Route:
        route = []
        while (link := self.homeward.get(host)) is not None:
            route.append(link)
            host = link.to
        return tuple(route)


def _reverse(route: Route) -> Route:
    return tuple([link.back for link in reversed(route)])


def _intact(route: Route) -> bool:
    return all(link.up for link in route)


class Routes:
    """A pair of hosts costs a search from both ends. A host whose searches have cost as much as a
    full tree gets one, which serves until something is repaired."""

    def __init__(self, hosts: dict[str, Host]) -> None:
        self._tree_work = sum(len(host.links) for host in hosts.values())
        self._kept: dict[tuple[Host, Host], Route] = {}
        self._trees: dict[Host, _Search] = {}
        self._spent: Counter[Host] = Counter()
        self._islands: dict[Host, _Search] = {}
        self._anything_failed = False

    def link_failed(self) -> None:
        self._anything_failed = True

    def link_repaired(self) -> None:
        self._trees.clear()
        self._spent.clear()
        self._islands.clear()

    def forget(self) -> None:
        self._kept.clear()
        self.link_repaired()

    def between(self, source: Host, target: Host) -> Route | None:
        if (link := source.links.get(target.name)) is not None and link.up:
            return (link,)
        route = self._kept.get((source, target))
        if route is None or (self._anything_failed and not _intact(route)):
            route = self._choose(source, target)
            if route is not None:
                self._kept[source, target], self._kept[target, source] = route, _reverse(route)
        return route

    def _choose(self, source: Host, target: Host) -> Route | None:
        if target.down_since_ns is not None:
            return None
        for one, other in (source, target), (target, source):
            if one in self._islands and other not in self._islands[one].length:
                return None
            if self._spent[one] > self._tree_work:
                self._grow_tree(one)
            if one in self._trees:
                if not (route := self._trees[one].route_home(other)):
                    return None
                if _intact(route):
                    return route if one is target else _reverse(route)
        return self._search(source, target)

    def _grow_tree(self, root: Host) -> None:
        tree = self._trees[root] = _Search(root)
        while tree.frontier:
            tree.step()
        del self._spent[root]

    def _search(self, source: Host, target: Host) -> Route | None:
        out, back = _Search(source), _Search(target)
        best, middle = inf, None
        while out.frontier and back.frontier and out.frontier[0][0] + back.frontier[0][0] < best:
            # Putting off the side that is about to open a hub often spares opening it at all.
            near, far = (out, back) if _work_after_step(out) <= _work_after_step(back) else (back, out)
            for link in near.step().links.values():
                if (
                    link.to in far.length
                    and (via := near.length.get(link.to, inf) + far.length[link.to]) < best
                ):
                    best, middle = via, link.to
        for end in source, target:
            self._spent[end] += out.work + back.work
        if middle is None:
            island = back if out.frontier else out
            self._islands.update(dict.fromkeys(island.length, island))
            return None
        return _reverse(out.route_home(middle)) + back.route_home(middle)


def _work_after_step(search: _Search) -> int:
    return search.work + len(search.frontier[0][2].links)
