"""A limit on the whole cluster, through the real kube-scheduler."""

from examples.recipes.licence_seats import LicenceSeats
from tests.e2e.conftest import all_bound
from tests.e2e.test_extender import why_pending
from tests.harness.programs import wait_for
from tests.sdk.test_cluster_ledger import profile_with, user
from tests.support import ROOT, node


def test_a_burst_takes_every_seat_and_no_more(plane, attach):
    def settled():
        all_bound(plane, 5)

        def rest_are_refused():
            waiting = [
                user(p["metadata"]["name"]) for p in plane.pods() if "nodeName" not in p["spec"]
            ]
            return all(LicenceSeats.reason in (why_pending(plane, p) or "") for p in waiting)

        wait_for(rest_are_refused, "refusals")
        return plane.bound()

    plane.create_all(node(name) for name in "abcd")
    attach(profile_with(5), "--plugins", ROOT / "examples" / "recipes")
    plane.create_all(user(f"p{i}") for i in range(20))
    first = settled()
    assert len(first) == 5

    # The pods of a deleted node keep their seats, so only the pod that ends makes way.
    ending, staying = min(first), max(first)
    plane.delete(node(first[staying]))
    plane.delete(user(ending))
    second = settled()
    assert (len(second), first.keys() - second.keys()) == (5, {ending})
