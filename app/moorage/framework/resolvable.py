"""Whether evicting pods could really mend a refusal.

A scheduling cycle stops at the first filter that refuses a node, so a lack of room can hide a later
rule that no eviction would satisfy. That only costs kube-scheduler a try, but misleads a person.
"""

from contextlib import suppress
from dataclasses import replace

from moorage.errors import PluginError
from moorage.framework.cycle import Filtered
from moorage.framework.profile import Profile
from moorage.sdk import CycleState, Mask, Only, Pod


def without_false_hope(profile: Profile, pod: Pod, filtered: Filtered) -> Filtered:
    """Return the same refusals, as unresolvable wherever a later plugin refuses for good."""
    if not (hopeful := filtered.resolvable()).any():
        return filtered
    _rule_out(profile, pod, filtered, hopeful)
    rejections = [
        rejection._replace(resolvable=resolvable, at=at)
        for rejection in filtered.rejections
        for resolvable in (True, False)
        if len(at := rejection.at[hopeful[rejection.at] == resolvable])
    ]
    return replace(filtered, rejections=rejections)


def _rule_out(profile: Profile, pod: Pod, filtered: Filtered, hopeful: Mask) -> None:
    """Offer the hopeful nodes to every filter, and clear the flags of those refused for good."""
    state, nodes = CycleState(filtered.state.cluster, pod), filtered.nodes
    unprepared = set()
    for preparing in profile.pre_filter:
        result = preparing.run(state, pod, nodes)
        if isinstance(result, Only):
            hopeful &= nodes.named(*result.names)
        elif result is not None:
            unprepared.add(preparing.plugin)
    for hook in profile.filter:
        if hook.plugin not in unprepared and hopeful.any():
            # A filter may rely on those before it, and the decision did not need its word here.
            with suppress(PluginError):
                for rejection in hook.run(state, pod, nodes, hopeful):
                    hopeful[rejection.at] = rejection.resolvable
