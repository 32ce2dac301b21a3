"""From the options that every command shares to a Scheduler."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from moorage.cluster.state import Cluster
from moorage.config.load import default_source, load
from moorage.config.versions import Catalogue
from moorage.documents.faults import invalid
from moorage.documents.source import Source
from moorage.framework.profile import Profiles
from moorage.framework.registry import is_from_file, load_catalogue
from moorage.kube.kinds import Kind, with_built_in
from moorage.kube.manifests import Parsed
from moorage.service import demo
from moorage.service.demo.low_carbon import LowCarbon
from moorage.service.service import Scheduler
from moorage.stores.database import Database
from moorage.stores.files import read_cluster
from moorage.stores.interfaces import Store
from moorage.stores.kubernetes.client import connect
from moorage.stores.kubernetes.store import MAX_AGE, Kubernetes
from moorage.stores.standalone import Standalone

log = logging.getLogger("moorage")


@dataclass
class Options:
    config: Path | None = None
    plugins: list[Path] = field(default_factory=list)
    kubeconfig: str | None = None
    in_cluster: bool = False
    cluster: list[Path] = field(default_factory=list)
    demo: bool = False
    state: Path | None = None
    context: str | None = None
    max_state_age: float = MAX_AGE

    @property
    def attached(self) -> bool:
        return bool(self.kubeconfig or self.context or self.in_cluster)

    def check(self) -> None:
        named = "--kubeconfig" if self.kubeconfig else "--context"
        attaching = {named: self.kubeconfig or self.context, "--in-cluster": self.in_cluster}
        standalone = {"--cluster": self.cluster, "--demo": self.demo, "--state": self.state}
        given = [flag for flag, value in (attaching | standalone).items() if value]
        if self.attached and len(given) > 1:
            raise invalid(f"{' and '.join(given)} each say where the state comes from; keep one")

    def catalogue(self) -> Catalogue:
        return {**({"LowCarbon": LowCarbon} if self.demo else {}), **load_catalogue(self.plugins)}

    def source(self) -> Source:
        file = self.config or (demo.CONFIG if self.demo else None)
        return Source.read(file) if file else default_source()


def load_profiles(source: Source, catalogue: Catalogue) -> Profiles:
    profiles = Profiles(load(source, catalogue), catalogue)
    for warning in profiles.configuration.warnings:
        log.warning("%s", warning)
    return profiles


async def assemble(options: Options, also_watch: Iterable[Kind] = ()) -> Scheduler:
    """Raise InvalidInput for a bad file. An attached Scheduler is ready once `run` has listed."""
    options.check()
    profiles, cluster = load_profiles(options.source(), options.catalogue()), Cluster()
    running = {type(plugin) for profile in profiles for plugin in profile.plugins.values()}
    if options.plugins and not also_watch and not any(map(is_from_file, running)):
        log.warning("no profile enables a plugin from --plugins; name it in the --config file")
    watches = [*profiles.watches, *also_watch]
    store: Store
    if options.attached:
        api = await connect(options.kubeconfig, options.context, options.in_cluster)
        store = Kubernetes(api, cluster, watches, options.max_state_age)
    else:
        store = await _standalone(options, cluster, watches)
    scheduler = Scheduler(profiles, cluster, store)
    await scheduler.refresh(profiles)
    return scheduler


async def _standalone(options: Options, cluster: Cluster, watches: list[Kind]) -> Standalone:
    def seed(wanted: list[Kind]) -> Iterator[Parsed]:
        yield from demo.demo_cluster(wanted) if options.demo else ()
        yield from read_cluster(options.cluster, wanted)

    database = None
    if options.state:
        database = Database(options.state, lambda: seed(with_built_in(watches)))
        if (options.cluster or options.demo) and not database.is_new:
            log.warning("%s has state already, so it is not seeded again", options.state)
    store = Standalone(cluster, database, database.objects if database else seed)
    await store.follow(watches)
    return store
