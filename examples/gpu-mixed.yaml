apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - plugins:
      multiPoint:
        enabled: [{name: DeviceShare, weight: 200}]
    pluginConfig:
      - name: DeviceShare
        args:
          resource: example.com/gpu-milli
          countResource: example.com/gpu-count
