"""Seeded stories: a small cluster, and a what-if that mixes two to four features."""

import random

from tests.stories.generate import admission, controllers, nodes, storage
from tests.stories.generate.draft import Draft

# Each of these asks for something.
_ACTIONS = (
    controllers.new_deployment,
    controllers.scale_up,
    controllers.scale_down,
    controllers.reapply,
    controllers.rolling_update,
    controllers.recreate,
    controllers.stateful_set,
    controllers.stateful_set_update,
    controllers.daemon_set,
    controllers.daemon_set_update,
    controllers.job,
    controllers.cron_job,
    controllers.replication_controller,
    controllers.preemption,
    storage.volumes_sent_together,
    storage.claim_templates,
    admission.api_refusal,
    nodes.add_nodes,
    nodes.drain,
    nodes.drain_with_budget,
    nodes.fail_nodes,
)
# These change how it goes. Those that read what the others made come last.
_CIRCUMSTANCES = (
    controllers.pending_pods,
    nodes.bare_pod,
    nodes.spread,
    storage.default_storage_class,
    admission.priority_class,
    admission.runtime_class,
    admission.limit_range,
    admission.quota,
    admission.scoped_quota,
    admission.namespace,
)
FEATURES = [feature.__name__ for feature in _ACTIONS + _CIRCUMSTANCES]


def story(seed):
    rng = random.Random(f"story {seed}")
    count = rng.randint(2, 4)
    actions = rng.choice([1, 1, 2, 2, 3][: 2 * count - 1])
    features = sorted(rng.sample(_ACTIONS, actions), key=_ACTIONS.index)
    features += sorted(rng.sample(_CIRCUMSTANCES, count - actions), key=_CIRCUMSTANCES.index)
    draft = Draft(rng)
    for feature in features:
        feature(draft)
    return draft.finished(f"story-{seed}", ", ".join(feature.__name__ for feature in features))
