"""Worlds of DeviceClasses, ResourceSlices and ResourceClaims."""
