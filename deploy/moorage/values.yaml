# Required. No image is published: build the Dockerfile and push it where the cluster can pull.
image: ""
imagePullSecrets: []

# Moorage's profiles, as in a KubeSchedulerConfiguration. A pod picks one by its schedulerName.
profiles:
  - schedulerName: moorage

# Python source by module name, as in: --set-file plugins.cheap_first=cheap_first.py
plugins: {}

# More rules for Moorage's ClusterRole: list and watch on the kinds that your plugins watch.
extraRules: []

# A Secret whose key "token" guards /v1. If empty, one is generated and kept across upgrades.
existingTokenSecret: ""

extraArgs: []
resources:
  requests: {cpu: 250m, memory: 512Mi}

scheduler:
  repository: registry.k8s.io/kube-scheduler
  # If empty, the cluster's version without its vendor's suffix. Moorage decides as this version does.
  tag: ""
  # kube-scheduler's side of every profile. It filters, because preemption and volume binding
  # depend on that. It does not score: Moorage has the same scorers, and a second set with default
  # arguments would pull against a profile that packs nodes, for instance.
  profile:
    plugins:
      preScore:
        disabled: [{name: "*"}]
      score:
        disabled: [{name: "*"}]
  # Moorage's say against any scorers that are enabled above.
  weight: 5
  leaderElection:
    leaseDuration: 15s
    renewDeadline: 10s
    retryPeriod: 2s
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}

replicas: 2
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
