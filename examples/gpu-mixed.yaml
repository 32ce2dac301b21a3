apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - plugins:
      multiPoint:
        enabled: [{name: DeviceShare, weight: 10}]
    pluginConfig:
      - name: DeviceShare
        args:
          resource: example.com/gpu-milli
          countResource: example.com/gpu-count
          strategy: pack
      - name: NodeAffinity
        args:
          addedAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                preference:
                  matchExpressions: [{key: example.com/gpu, operator: DoesNotExist}]
