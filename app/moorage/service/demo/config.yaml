apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: default-scheduler

  - schedulerName: bin-packing
    plugins:
      score:
        enabled: [{name: NodeResourcesFit, weight: 5}]
    pluginConfig:
      - name: NodeResourcesFit
        args:
          scoringStrategy: {type: MostAllocated}

  - schedulerName: low-carbon
    plugins:
      multiPoint:
        enabled: [{name: LowCarbon, weight: 5}]
    pluginConfig:
      - name: LowCarbon
        args: {maxGrams: 400}
