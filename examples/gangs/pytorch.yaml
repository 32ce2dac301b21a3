apiVersion: v1
kind: Service
metadata: {name: train}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {job-name: train}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  template:
    metadata:
      labels:
        pod-group.scheduling.sigs.k8s.io/name: train
        pod-group.scheduling.sigs.k8s.io/min-available: "3"
      annotations:
        kueue.x-k8s.io/podset-required-topology: example.com/rack
    spec:
      subdomain: train
      restartPolicy: Never
      containers:
        - name: pytorch
          image: example.com/train:1
          command: [torchrun, --nnodes=3, --nproc-per-node=8, --master-addr=train-0.train]
          args: ["--node-rank=$(JOB_COMPLETION_INDEX)", train.py]
          resources:
            limits: {cpu: "32", memory: 256Gi, nvidia.com/gpu: 8}
