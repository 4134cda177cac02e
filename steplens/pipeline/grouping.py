"""Gathers, for new records, all the records that must be derived together with them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from steplens.ingest.assembly import names_in
from steplens.schemas.records import Record
from steplens.storage.links import Link, Node, links_of, node_of
from steplens.storage.store import Store


@dataclass(slots=True)
class Group:
    """A connected set of trace and session ids."""

    nodes: set[Node]
    sizes: dict[int, int]
    """The size of each of its records, by revision."""


def link(store: Store, new: Sequence[Record]) -> tuple[list[Group], set[Node]]:
    """Store the links of new records. Returns their groups, and the nodes in those that were linked before."""
    added = [each for record in new for each in links_of(record, names_in(record))]
    earlier = store.links.reachable_from((each.project, each.node) for each in added)
    store.links.add(added)
    return list(connected([*added, *earlier])), {(each.project, each.node) for each in earlier}


def load(store: Store, groups: Sequence[Group], at_hand: Iterable[Record]) -> list[list[Record]]:
    """The records of each group, in order of arrival."""
    wanted = {revision for group in groups for revision in group.sizes}
    records = [record for record in at_hand if record.revision in wanted]
    records += store.records.at(wanted - {record.revision for record in records})
    places = {node: place for place, group in enumerate(groups) for node in group.nodes}
    loaded: dict[int | None, list[Record]] = defaultdict(list)
    for record in sorted(records, key=lambda record: record.revision):
        loaded[places.get((record.project, node_of(record.key)))].append(record)
    return [each for place, each in loaded.items() if place is not None]


def connected(links: Iterable[Link]) -> Iterator[Group]:
    by_node: dict[Node, list[Link]] = defaultdict(list)
    for each in links:
        by_node[each.project, each.node].append(each)
    for start in list(by_node):
        group, frontier = Group(set(), {}), [start]
        while frontier:
            node = frontier.pop()
            for each in by_node.pop(node, ()):
                group.nodes.add(node)
                group.sizes[each.revision] = each.size
                frontier.append((each.project, each.other))
        if group.nodes:
            yield group
