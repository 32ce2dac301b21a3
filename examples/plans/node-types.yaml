# The nodes that `moorage plan scale-up` may buy for the demo cluster, with prices by the hour.
# New nodes are like `node`, and are named after it. `max` is optional.
- price: 0.38
  node:
    metadata:
      name: general
      labels: {pool: general, topology.kubernetes.io/zone: north, carbon: "40"}
    status:
      allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
- price: 1.01
  node:
    metadata:
      name: highmem
      labels: {pool: highmem, topology.kubernetes.io/zone: east, carbon: "230"}
    status:
      allocatable: {cpu: "16", memory: 128Gi, pods: "110"}
- price: 4.35
  max: 4
  node:
    metadata:
      name: gpu
      labels: {pool: gpu, topology.kubernetes.io/zone: north, carbon: "40"}
    spec:
      taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
    status:
      allocatable: {cpu: "32", memory: 128Gi, pods: "110", nvidia.com/gpu: "4"}
