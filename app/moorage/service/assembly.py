"""Building a service from the options that every command shares."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from moorage.cluster.state import Cluster
from moorage.config.load import default_source, load
from moorage.config.versions import Catalogue
from moorage.documents.faults import invalid
from moorage.documents.source import Source
from moorage.framework.profile import Profiles
from moorage.framework.registry import is_from_file, load_catalogue
from moorage.kube.kinds import Kind, kept_whole, with_built_in
from moorage.kube.manifests import Parsed
from moorage.service import demo
from moorage.service.demo.low_carbon import LowCarbon
from moorage.service.service import Service
from moorage.stores.files import read_cluster
from moorage.stores.interfaces import Database
from moorage.stores.kubernetes.client import ApiServer
from moorage.stores.kubernetes.credentials import load_credentials
from moorage.stores.kubernetes.store import MAX_AGE, Kubernetes
from moorage.stores.memory import Memory
from moorage.stores.sqlite import Sqlite
from moorage.stores.standalone import Standalone

log = logging.getLogger("moorage")


@dataclass
class Options:
    """Where the configuration, the plugins and the state come from."""

    config: Path | None = None
    plugins: list[Path] = field(default_factory=list)
    kubeconfig: str | None = None
    in_cluster: bool = False
    cluster: list[Path] = field(default_factory=list)
    demo: bool = False
    state: Path | None = None
    max_state_age: float = MAX_AGE

    @property
    def attached(self) -> bool:
        """Whether the state comes from an API server."""
        return bool(self.kubeconfig or self.in_cluster)

    def check(self) -> None:
        """Raise InvalidInput if the options name two sources of state."""
        attaching = {"--kubeconfig": self.kubeconfig, "--in-cluster": self.in_cluster}
        standalone = {"--cluster": self.cluster, "--demo": self.demo, "--state": self.state}
        given = [flag for flag, value in (attaching | standalone).items() if value]
        if self.attached and len(given) > 1:
            raise invalid(f"{' and '.join(given)} each say where the state comes from; keep one")

    def catalogue(self) -> Catalogue:
        """Load every plugin that a profile may name."""
        return {**({"LowCarbon": LowCarbon} if self.demo else {}), **load_catalogue(self.plugins)}

    def source(self) -> Source:
        """Read the configuration file, or return kube-scheduler's default one."""
        file = self.config or (demo.CONFIG if self.demo else None)
        return Source.read(file) if file else default_source()


def load_profiles(source: Source, catalogue: Catalogue) -> Profiles:
    """Build a configuration's profiles, and log its warnings."""
    profiles = Profiles(load(source, catalogue), catalogue)
    for warning in profiles.configuration.warnings:
        log.warning("%s", warning)
    return profiles


async def assemble(options: Options, also_watch: Iterable[Kind] = ()) -> Service:
    """Build a service, to be started with `async with`. Raise InvalidInput for a bad file."""
    options.check()
    profiles, cluster = load_profiles(options.source(), options.catalogue()), Cluster()
    running = {type(plugin) for profile in profiles for plugin in profile.plugins.values()}
    if options.plugins and not also_watch and not any(map(is_from_file, running)):
        log.warning("no profile enables a plugin from --plugins; name it in the --config file")
    watches = [*profiles.watches, *also_watch]
    if options.attached:
        credentials = partial(load_credentials, options.kubeconfig)
        api = ApiServer(credentials, await credentials())
        kubernetes = Kubernetes(api, cluster, watches, options.max_state_age)
        return Service(profiles, cluster, kubernetes, kubernetes, kubernetes.wake)
    store = Standalone(cluster, _database(options, watches))
    await store.follow(watches)
    return Service.standalone(profiles, cluster, store)


def _database(options: Options, watches: list[Kind]) -> Database:
    def seed(wanted: list[Kind]) -> Iterator[Parsed]:
        yield from demo.demo_cluster(wanted) if options.demo else ()
        yield from read_cluster(options.cluster, wanted)

    if not options.state:
        return Memory(seed)
    database = Sqlite(options.state, lambda: seed(kept_whole(with_built_in(watches))))
    if (options.cluster or options.demo) and not database.is_new:
        log.warning("%s has state already, so it is not seeded again", options.state)
    return database
