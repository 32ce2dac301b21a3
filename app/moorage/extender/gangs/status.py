"""A gang as `GET /v1/gangs` and the metrics show it."""

from moorage.cluster.state import Cluster
from moorage.documents.faults import Json
from moorage.extender.gangs.gang import Gang
from moorage.extender.gangs.reservation import Reservation
from moorage.framework.gangs import causes
from moorage.framework.history import timestamp
from moorage.kube.selector_text import selector_text
from moorage.sdk import Nodes, Refusal

PHASES = ("Partial", "Starting", "Preempting", "Waiting", "Running")


def phase_of(gang: Gang) -> str:
    """Return one of PHASES. A gang is Partial while some, but too few, of its members are bound."""
    if gang.placed:
        return "Partial" if gang.needed + len(gang.seats) > 0 else "Running"
    if gang.seats:
        return "Preempting" if gang.victims else "Starting"
    return "Waiting"


def status_of(gang: Gang, reservation: Reservation, cluster: Cluster) -> Json:
    """Return a gang's row in the answer of `GET /v1/gangs`."""
    domain, phase = gang.domain, phase_of(gang)
    if domain is None and gang.placed:  # It was bound before this process started, or by a commit.
        homes = [node.labels for pod in gang.placed if (node := cluster.node(pod.node_name))]
        offered = gang.grouping.domains([], Nodes(cluster), gang.placed)
        domain = next((each for each in offered if all(map(each.matches, homes))), None)
    seen = len(gang.placed) + len(gang.seats) + len(gang.candidates(trusting=False))
    message, detail = _what_is_short(gang, seen) if phase != "Running" or gang.pending else ("", "")
    return {
        "gang": gang.key,
        "profile": gang.profile.name,
        "phase": phase,
        "minMembers": gang.minimum if isinstance(gang.minimum, int) else None,
        "members": len(gang.living),
        "seen": seen,
        "held": len(gang.seats),
        "bound": len(gang.placed),
        "succeeded": gang.succeeded,
        "reserved": len(reservation.holds) if reservation.gang is gang else 0,
        "domain": selector_text(domain) if domain and (gang.placed or gang.seats) else "",
        "victims": sorted(pod.key for pods in gang.victims.values() for pod in pods),
        "message": message,
        "detail": detail,
        "since": timestamp(gang.first_seen),
    }


def _what_is_short(gang: Gang, seen: int) -> tuple[str, str]:
    if isinstance(gang.minimum, Refusal):
        return gang.minimum.reason, ""
    if gang.seats:
        return causes.EVICTING if gang.victims else causes.STARTING, ""
    if gang.absent > gang.succeeded:
        return causes.INCOMPLETE, f"{len(gang.living)} of the {gang.minimum} members exist"
    if gang.cause != causes.INCOMPLETE:
        return gang.cause, gang.shortage
    unseen = [pod.name for pod in gang.pending if gang.shape_of(pod) not in gang.offers]
    if not unseen:
        return gang.cause, ""
    return gang.cause, (
        f"kube-scheduler has not offered a node to {len(gang.living) - seen} member(s), such as "
        f"{unseen[0]}; that pod's status says why"
    )
