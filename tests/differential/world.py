"""The objects of one seed: written to the API server, and remembered as it stored them."""

import itertools

from tests.harness.controlplane import url_of


class World:
    def __init__(self, plane):
        self._plane, self._objects = plane, {}
        self.serial = itertools.count(1).__next__
        self.images_changed = False

    def all(self, *kinds):
        return [item for item in self._objects.values() if not kinds or item["kind"] in kinds]

    def put(self, item):
        """Create an object, deleting any of that name first: most fields cannot be changed."""
        if old := self._objects.get(url_of(item)):
            self.delete(old)
        return self._keep(item, self._plane.create(item))

    def patch(self, item, change, part=""):
        return self._keep(item, self._plane.patch(item, change, part))

    def terminate(self, item):
        """Ask for deletion. With no kubelet or controller to finish it, the object lingers."""
        self._plane.delete(item, grace=3600)
        self._keep(item, self._plane.get(item))

    def delete(self, item):
        if item["kind"] == "ResourceClaim":  # kube-scheduler gives it a finalizer with its devices.
            item = self._plane.get(item) or item
        if item["metadata"].get("finalizers"):
            self._plane.patch(item, {"metadata": {"finalizers": None}})
        # A ReplicationController would otherwise wait for its pods to be orphaned.
        at_once = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        self._plane.api.delete(url_of(item), params=at_once)
        self._keep(item, None)

    def clear(self):
        for item in self.all():
            if item["kind"] != "Namespace":  # Only a controller can finish deleting one.
                self.delete(item)

    def _keep(self, item, stored):
        key = url_of(item)
        self.images_changed |= _images(self._objects.get(key)) != _images(stored)
        if stored:
            stored["metadata"].pop("managedFields", None)
            self._objects[key] = stored
        else:
            self._objects.pop(key, None)
        return stored


def _images(item):
    return (item or {}).get("status", {}).get("images") or []
