"""Which of the offered nodes a member of a planned gang gets."""

import time

import numpy as np

from moorage.cluster.columns import Mask
from moorage.cluster.state import Cluster
from moorage.extender.gangs.gang import Gang, Seat
from moorage.extender.gangs.offers import Offers
from moorage.framework.cycle import choose, filter_nodes
from moorage.framework.gangs.planner import holds_for
from moorage.sdk import Nodes, Pod

_MOST_SWAPS_TRIED = 3


def may_start(gang: Gang, asking: Seat, pod: Pod, cluster: Cluster, *, is_whole: bool) -> bool:
    """Whether kube-scheduler will take every held node, as far as its offers tell.

    Once one member has passed filter there is no way back. If the answer is sure to be no, the
    gang starts over. `pod` has just been offered nodes, as all of its shape would be.
    """
    offers, seats = gang.offers.setdefault(asking.shape, Offers()), list(gang.seats.values())
    shape_seats = [seat for seat in seats if seat.shape == asking.shape]
    if is_whole and not all(offers.has(seat.node, cluster) for seat in shape_seats):
        unheld = cluster.fork()
        for seat in seats:
            unheld.release(seat.hold)
        offers.find_vetoes(gang.profile, unheld, pod)
        if any(seat.node in offers.vetoed for seat in shape_seats):
            gang.start_over()
            return False
    if gang.unconfirmed():
        return False
    if cluster.version != gang.held_version:
        if not holds_for(gang.profile, cluster, [(seat.pod, seat.node) for seat in seats]):
            gang.start_over()
            return False
        gang.held_version = cluster.version
    return True


def take_seat(gang: Gang, seat: Seat, offered: Mask, cluster: Cluster) -> bool:
    """Answer a member with its held node, having changed that if need be. Return False if not."""
    is_offered = offered[cluster.table.row_of[seat.node]]
    if not is_offered or seat.node in seat.refused_on:
        has_moved = (not is_offered and _swap(gang, seat, offered, cluster)) or _move(
            gang, seat, offered, cluster
        )
        if not has_moved and not holds_for(gang.profile, cluster, [(seat.pod, seat.node)]):
            gang.release([seat])
            gang.count_members()
            return False
        if not (has_moved or is_offered):
            return False
    seat.is_answered = gang.has_started = True
    gang.answered_at = gang.moved_at = time.monotonic()
    return True


def _swap(gang: Gang, seat: Seat, offered: Mask, cluster: Cluster) -> bool:
    """A sample, or a spread rule met in another order, may offer a fellow's node instead."""
    row_of = cluster.table.row_of
    alike = [
        other
        for other in gang.seats.values()
        if not other.is_answered and other.node in row_of and offered[row_of[other.node]]
        if other.shape == seat.shape and other.node not in gang.victims
    ]
    for other in alike[:_MOST_SWAPS_TRIED]:
        swapped = [(seat.pod, other.node), (other.pod, seat.node)]
        if holds := holds_for(gang.profile, cluster, swapped):
            gang.reseat([seat, other], holds)
            return True
    return False


def _move(gang: Gang, seat: Seat, offered: Mask, cluster: Cluster) -> bool:
    nodes, profile, pod = Nodes(cluster), gang.profile, seat.pod
    allowed = offered & ~nodes.named(*seat.refused_on)
    if gang.domain:
        allowed &= nodes.matching(gang.domain)
    filtered = filter_nodes(profile, cluster, pod, np.flatnonzero(allowed))
    node = choose(profile, pod, filtered, 1).node
    if holds := node and holds_for(profile, cluster, [(pod, node.name)]):
        gang.reseat([seat], holds)
    return bool(holds)
