"""Finding plugins, and refusing a malformed one before it can meet a pod."""

import hashlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Iterable, Iterator
from importlib.metadata import entry_points
from pathlib import Path

from moorage.config.points import METHODS, points_served
from moorage.config.settings import SETTINGS
from moorage.config.versions import NEWER_PLUGINS, is_in_tree
from moorage.documents.faults import Fault, InvalidInput, nearest
from moorage.sdk import GroupPlugin, Kind, Plugin, PluginArgs

GROUP = "moorage.plugins"
_NOT_PLUGINS = ("_", ".", "test_", "conftest.")
_LOADED = "moorage_loaded_"
_YIELDING = NEWER_PLUGINS | {"Gang"}
"""The built-in plugins whose names may already be those of users' own, which then replace them."""
_GROUP_METHODS = {
    "group_of": "pod",
    "min_members": "cluster, pod",
    "domains": "pods, nodes, placed",
}


def load_catalogue(paths: Iterable[Path] = ()) -> dict[str, type[Plugin]]:
    """Return the installed plugins and those in `paths`, by name."""
    faults: list[Fault] = []
    found = list(_installed(faults))
    for name in [name for name in sys.modules if name.startswith(_LOADED)]:
        del sys.modules[name]  # On a reload, helper modules may have changed too.
    importlib.invalidate_caches()
    for file in dict.fromkeys(file for path in paths for file in _files(path, faults)):
        found += _defined_in(file, faults)
    catalogue: dict[str, type[Plugin]] = {}
    replaced = _YIELDING & {each.__name__ for each in found if not _is_built_in(each)}
    for plugin in found:
        if (name := plugin.__name__) in replaced and _is_built_in(plugin):
            continue
        faults += [_fault_at(plugin, f"{name}: {problem}") for problem in problems(plugin)]
        if name == SETTINGS or catalogue.setdefault(name, plugin) is not plugin:
            faults.append(_fault_at(plugin, f'the name "{name}" is taken; rename the class'))
    if faults:
        raise InvalidInput(faults)
    return catalogue


def is_from_file(plugin: type[Plugin]) -> bool:
    """Return whether a plugin came from `--plugins`, and not from an installed package."""
    return plugin.__module__.startswith(_LOADED)


def problems(plugin: type[Plugin]) -> Iterator[str]:
    """Yield each thing that is wrong with a plugin class, as its remedy."""
    if not (isinstance(plugin.Args, type) and issubclass(plugin.Args, PluginArgs)):
        yield "Args must be a subclass of moorage.sdk.PluginArgs"
    if not isinstance(plugin.watches, list | tuple) or not all(
        isinstance(kind, Kind) for kind in plugin.watches
    ):
        yield "watches must be a list of moorage.sdk.Kind"
    if not _takes(plugin, "__init__", "args"):
        yield "write __init__(self, args), and call super().__init__(args)"
    if lacking := sorted(getattr(plugin, "__abstractmethods__", ())):
        yield f"define {' and '.join(lacking)}"
    if plugin.when_stale not in ("fail", "skip", "keep"):
        yield 'when_stale must be "fail", "skip" or "keep"'
    if not all(
        isinstance(n, int | float) and n > 0 for n in (plugin.refresh_every, plugin.stale_after)
    ):
        yield "refresh_every and stale_after must be positive numbers of seconds"
    for name, parameters in (("refresh", ""), ("lookup", "pod")):
        if hasattr(plugin, name) and not _takes(plugin, name, parameters):
            yield f"write {name}({', '.join(filter(None, ('self', parameters)))})"
    for name, parameters in (("__aenter__", ""), ("__aexit__", "kind, error, traceback")):
        is_async = inspect.iscoroutinefunction(getattr(plugin, name))
        if not (is_async and _takes(plugin, name, parameters)):
            yield f"write async def {name}(self{', *error' if parameters else ''})"
    misnamed = list(_misnamed(plugin))
    yield from misnamed
    if not (points_served(plugin) or misnamed or is_in_tree(plugin)):
        yield f"it has no extension point; define one of {', '.join(METHODS)}"
    for name, method in METHODS.items():
        if not hasattr(plugin, name):
            continue
        if not _takes(plugin, name, method.parameters):
            yield f"write {name}(self, {method.parameters})"
        elif inspect.iscoroutinefunction(getattr(plugin, name)) and not method.may_wait:
            yield f"{name} cannot be async: a decision sees one state because nothing in it waits"
    if (detail := getattr(plugin, "refusal_detail", None)) and (
        inspect.iscoroutinefunction(detail)
        or not _takes(plugin, "refusal_detail", "state, pod, nodes, reason")
    ):
        yield "write def refusal_detail(self, state, pod, nodes, reason)"
    if (scope := getattr(plugin, "replica_scope", None)) and (
        inspect.iscoroutinefunction(scope) or not _takes(plugin, "replica_scope", "pod")
    ):
        yield "write def replica_scope(self, pod)"
    for name, parameters in _GROUP_METHODS.items() if issubclass(plugin, GroupPlugin) else ():
        is_async = inspect.iscoroutinefunction(getattr(plugin, name))
        if is_async or not _takes(plugin, name, parameters):
            yield f"write def {name}(self, {parameters})"
    for point in ("filter", "score"):
        if hasattr(plugin, point) and hasattr(plugin, f"{point}_node"):
            yield f"it has both {point} and {point}_node; keep one"
    if hasattr(plugin, "normalize_score") and not (
        hasattr(plugin, "score") or hasattr(plugin, "score_node")
    ):
        yield "normalize_score needs score or score_node"


def _is_built_in(plugin: type[Plugin]) -> bool:
    return plugin.__module__.startswith("moorage_plugins.")


def _misnamed(plugin: type[Plugin]) -> Iterator[str]:
    for name, _ in inspect.getmembers(plugin, inspect.isfunction):
        if name in METHODS or name.startswith("_"):
            continue
        meant = nearest(name, METHODS, cutoff=0.85)
        if meant and not hasattr(plugin, meant) and _takes(plugin, name, METHODS[meant].parameters):
            yield f"{name} would never be called; rename it {meant}, or _{name} if it is a helper"


def _takes(plugin: type[Plugin], method: str, parameters: str) -> bool:
    arguments = parameters.split(", ") if parameters else []
    if inspect.isfunction(inspect.getattr_static(plugin, method)):
        arguments.insert(0, "self")
    try:
        inspect.signature(getattr(plugin, method)).bind(*arguments)
    except (TypeError, ValueError):
        return False
    return True


def _installed(faults: list[Fault]) -> Iterator[type[Plugin]]:
    for entry in entry_points(group=GROUP):
        try:
            plugin = entry.load()
        except Exception as error:
            faults.append(Fault((), f"cannot be loaded: {error!r}", f"entry point {entry.value}"))
            continue
        if isinstance(plugin, type) and issubclass(plugin, Plugin):
            yield plugin
        else:
            faults.append(Fault((), "is not a Plugin class", f"entry point {entry.value}"))


def _files(path: Path, faults: list[Fault]) -> list[Path]:
    if path.is_dir():
        return sorted(file for file in path.glob("*.py") if not file.name.startswith(_NOT_PLUGINS))
    if path.is_file() and path.suffix == ".py":
        return [path]
    faults.append(Fault((), "is not a Python file or a folder", str(path)))
    return []


def _defined_in(file: Path, faults: list[Fault]) -> list[type[Plugin]]:
    # The folder acts as a package: `from . import _helper` works, and no file hides a library.
    folder = str(file.parent.absolute())
    package = f"{_LOADED}{hashlib.sha256(folder.encode()).hexdigest()[:8]}"
    if package not in sys.modules:
        spec = importlib.machinery.ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [folder]
        sys.modules[package] = importlib.util.module_from_spec(spec)
    file_spec = importlib.util.spec_from_file_location(f"{package}.{file.stem}", file)
    assert file_spec
    module = sys.modules[file_spec.name] = importlib.util.module_from_spec(file_spec)
    try:
        # From source: cached bytecode misses an edit of the same size within one second.
        exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        faults.append(fault_from(error, str(file), "cannot be loaded"))
        return []
    classes = [
        each
        for each in dict.fromkeys(v for v in vars(module).values() if isinstance(v, type))
        if issubclass(each, Plugin) and each.__module__ == module.__name__
    ]
    if not classes:
        remedy = "begin a helper's file name with _"
        faults.append(Fault((), f"defines no subclass of moorage.sdk.Plugin; {remedy}", str(file)))
    return [each for each in classes if not _is_only_a_base(each)]


def _is_only_a_base(plugin: type[Plugin]) -> bool:
    is_incomplete = inspect.isabstract(plugin) or not points_served(plugin)
    return plugin.__name__.startswith("_") or (is_incomplete and bool(plugin.__subclasses__()))


def fault_from(error: BaseException, file: str, what: str) -> Fault:
    """Describe an exception by the last line of `file` that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f.lineno for f in frames if Path(f.filename).absolute() == Path(file).absolute()]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    return Fault((), f"{what}: {type(error).__name__}: {error}", file, line)


def _fault_at(plugin: type[Plugin], message: str) -> Fault:
    try:
        return Fault((), message, inspect.getfile(plugin), inspect.getsourcelines(plugin)[1])
    except (OSError, TypeError):
        return Fault((), message)
