"""DynamicResources: devices by ResourceClaim."""
