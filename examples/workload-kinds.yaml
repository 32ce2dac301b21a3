apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - pluginConfig:
      - name: Moorage
        args:
          workloadKinds:
            - group: example.com
              kind: RenderFarm
              suspend: spec.paused
              labels: {example.com/farm: "{$.metadata.name}"}
              pods:
                - name: manager
                  template: spec.manager
                  count: 1
                  labels: {example.com/role: manager}
                - at: spec.pools[*]
                  name: "{name}"
                  template: template
                  count: [machines, $.spec.podsPerMachine]
                  labels: {example.com/pool: "{name}"}
