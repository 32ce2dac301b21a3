"""Kubernetes 1.34's alpha gates for devices, which later versions have on by default."""

from dataclasses import replace
from typing import NamedTuple

from moorage.kube.features import FEATURES


class Gates(NamedTuple):
    """Which are on. Capacity is apart, since its faults in 1.34.3 call for simpler worlds."""

    alpha: bool = False
    """Counters, taints and extended resources."""
    capacity: bool = False
    """Consumable capacity and distinctAttribute, as well."""

    @property
    def flags(self):
        names = ["PartitionableDevices", "DeviceTaints", "ExtendedResource"] * self.alpha
        names += ["ConsumableCapacity"] * self.capacity
        return [f"--feature-gates=DRA{name}=true" for name in names]


EVERY_GATE = Gates(alpha=True, capacity=True)
APISERVER_FLAGS = (*EVERY_GATE.flags, "--runtime-config=resource.k8s.io/v1alpha3=true")
ALPHA_FEATURES = replace(FEATURES["1.34"], dra_taint_rules=True)
