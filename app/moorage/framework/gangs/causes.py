"""Why a gang's member has no node. The texts are fixed, as kube-scheduler retries on a new one."""

INCOMPLETE = "too few of its members can be scheduled yet"
NO_ROOM = "there is no room for all of it"
NO_SPARE_ROOM = "it has its minimum, and there is no room for this member"
EVICTING = "it waits for preempted pods to leave"
MEMBER_REFUSED = "another member could not be bound"
STARTING = "it waits for its turn on the nodes that were planned"


def worded(gang: str, cause: str) -> str:
    """Return the reason that a member is given."""
    return f'gang "{gang}": {cause}'
