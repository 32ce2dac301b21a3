# Three racks, of two, three and four nodes. Each node has 8 GPUs.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: a1, labels: {example.com/rack: a}}
    status: &gpu-node
      allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  - apiVersion: v1
    kind: Node
    metadata: {name: a2, labels: {example.com/rack: a}}
    status: *gpu-node
  - apiVersion: v1
    kind: Node
    metadata: {name: b1, labels: {example.com/rack: b}}
    status: *gpu-node
  - apiVersion: v1
    kind: Node
    metadata: {name: b2, labels: {example.com/rack: b}}
    status: *gpu-node
  - apiVersion: v1
    kind: Node
    metadata: {name: b3, labels: {example.com/rack: b}}
    status: *gpu-node
  - apiVersion: v1
    kind: Node
    metadata: {name: c1, labels: {example.com/rack: c}}
    status: *gpu-node
  - apiVersion: v1
    kind: Node
    metadata: {name: c2, labels: {example.com/rack: c}}
    status: *gpu-node
  - apiVersion: v1
    kind: Node
    metadata: {name: c3, labels: {example.com/rack: c}}
    status: *gpu-node
  - apiVersion: v1
    kind: Node
    metadata: {name: c4, labels: {example.com/rack: c}}
    status: *gpu-node
