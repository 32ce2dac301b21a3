"""Building a service from the options that every command shares."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

from moorage.cluster.state import Cluster
from moorage.config.load import default_source, load
from moorage.config.versions import Catalogue
from moorage.documents.faults import InvalidInput, invalid
from moorage.documents.source import Source
from moorage.framework.profile import Profiles
from moorage.framework.registry import is_from_file, load_catalogue
from moorage.kube.features import FEATURES, Features, features_for
from moorage.kube.kinds import Kind, kept_whole, with_built_in
from moorage.kube.manifests import Parsed
from moorage.service import demo
from moorage.service.demo.low_carbon import LowCarbon
from moorage.service.service import Service
from moorage.stores.files import read_cluster
from moorage.stores.interfaces import Change, Database, Lease
from moorage.stores.kubernetes.client import connect
from moorage.stores.kubernetes.server_version import ServerVersion
from moorage.stores.kubernetes.store import MAX_AGE, Kubernetes
from moorage.stores.locations import file_of, open_database
from moorage.stores.memory import Memory
from moorage.stores.rows import Row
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
    state: str | None = None
    """A file, or a URL, which may hold a password."""
    context: str | None = None
    max_state_age: float = MAX_AGE
    kubernetes_version: str | None = None

    @property
    def attached(self) -> bool:
        """Whether the state comes from an API server."""
        return bool(self.kubeconfig or self.context or self.in_cluster)

    def check(self) -> None:
        """Raise InvalidInput if the options name two sources of state."""
        named = "--kubeconfig" if self.kubeconfig else "--context"
        attaching = {named: self.kubeconfig or self.context, "--in-cluster": self.in_cluster}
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


def load_profiles(source: Source, catalogue: Catalogue, features: Features) -> Profiles:
    """Build a configuration's profiles, and log its warnings."""
    configuration = load(source, catalogue, features=features)
    for warning in configuration.warnings:  # First, as one may explain why a plugin cannot start.
        log.warning("%s", warning)
    return Profiles(configuration, catalogue)


async def assemble(options: Options) -> Service:
    """Build a service, to be started with `async with`. Raise InvalidInput for a bad file."""
    service, _ = await assemble_with(options, [])
    return service


async def assemble_with(
    options: Options, others: Sequence[Source]
) -> tuple[Service, list[Profiles]]:
    """Build a service, and the profiles of other configurations that can run on its state."""
    options.check()
    features = features_for(options.kubernetes_version)
    sources, catalogue = [options.source(), *others], options.catalogue()
    async with AsyncExitStack() as on_failure:
        api = server = None
        if options.attached:
            api = await connect(options.kubeconfig, options.context, options.in_cluster)
            on_failure.push_async_callback(api.close)
        if api and options.kubernetes_version is None:
            await (server := ServerVersion(api)).ask()
            features = server.features or _guess(sources, catalogue)
        profiles, *beside = (load_profiles(source, catalogue, features) for source in sources)
        on_failure.pop_all()
    running = {type(plugin) for profile in profiles for plugin in profile.plugins.values()}
    if options.plugins and not others and not any(map(is_from_file, running)):
        log.warning("no profile enables a plugin from --plugins; name it in the --config file")
    watches, cluster = [kind for each in (profiles, *beside) for kind in each.watches], Cluster()
    if api:
        kubernetes = Kubernetes(api, cluster, watches, options.max_state_age)
        service = Service(profiles, cluster, kubernetes, kubernetes, kubernetes.wake)
        service.server_version = server
        return service, beside
    store = Standalone(cluster, _database(options, watches))
    await store.follow(watches)
    if options.demo and not options.state:  # A database has them in its seed.
        await store.write(Change(leases={key: Lease(n) for key, n in demo.LEASES.items()}))
    return Service.standalone(profiles, cluster, store), beside


def _guess(sources: Sequence[Source], catalogue: Catalogue) -> Features:
    """Return the oldest version that takes the files, so that an outage does not stop a start."""

    def faults_under(features: Features) -> int:
        try:
            for source in sources:
                load(source, catalogue, features=features)
        except InvalidInput as error:
            return len(error.faults)
        return 0

    features = min(FEATURES.values(), key=faults_under)
    log.warning(
        "the API server has not told its version, so Moorage decides as Kubernetes %s until it "
        "does; --kubernetes-version sets one",
        features.version,
    )
    return features


def _database(options: Options, watches: list[Kind]) -> Database:
    def seed(wanted: list[Kind]) -> Iterator[Parsed]:
        yield from demo.demo_cluster(wanted) if options.demo else ()
        yield from read_cluster(options.cluster, wanted)

    if not options.state:
        return Memory(seed)
    is_seeded = bool(options.cluster or options.demo)
    rows: Iterable[Row] = map(Row.of, seed(kept_whole(with_built_in(watches))))
    if options.demo:
        rows = (row._replace(lease_seconds=demo.LEASES.get(row[:2], 0)) for row in rows)
    if not file_of(options.state):  # A bad file must stop the start, whenever it connects.
        rows = list(rows)
    database = open_database(options.state, (lambda: rows) if is_seeded else None)
    if is_seeded and isinstance(database, Sqlite) and not database.is_new:
        log.warning("%s has state already, so it is not seeded again", options.state)
    return database
