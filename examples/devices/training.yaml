apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: two-large-gpus}
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: gpu.example.com
            count: 2
            selectors:
              - cel:
                  expression: >-
                    device.capacity["gpu.example.com"].memory.isGreaterThan(quantity("40Gi"))
      constraints:
        - matchAttribute: gpu.example.com/numa
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  parallelism: 3
  template:
    spec:
      restartPolicy: Never
      resourceClaims:
        - {name: gpus, resourceClaimTemplateName: two-large-gpus}
      containers:
        - name: main
          image: example.com/train:1
          resources:
            claims: [{name: gpus}]
