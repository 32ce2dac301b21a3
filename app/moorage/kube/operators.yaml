# Where operators' kinds keep their pod templates and counts. docs/operators.md has the format.

- group: ray.io
  kind: RayCluster
  suspend: spec.suspend
  ownerLabel: ray.io/cluster
  unknownLabels:
    - ray.io/worker-group-replica-name
    - ray.io/worker-group-replica-index
    - ray.io/replica-host-index
  pods:
    - &ray-head
      at: spec
      name: head
      template: headGroupSpec.template
      count: 1
      labels:
        <<: &ray-head-labels
          ray.io/is-ray-node: "yes"
          ray.io/node-type: head
          ray.io/group: headgroup
        ray.io/cluster: "{$.metadata.name}"
        ray.io/identifier: "{$.metadata.name}-head"
      containers:
        - &ray-autoscaler
          name: autoscaler
          when: enableInTreeAutoscaling
          resources: autoscalerOptions.resources
          defaultResources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: 500m, memory: 512Mi}
    - &ray-workers
      at: spec.workerGroupSpecs[*]
      name: "{groupName}"
      template: template
      count:
        - {field: replicas, default: 0, min: minReplicas, max: maxReplicas}
        - numOfHosts
      unless: suspend
      labels:
        <<: &ray-worker-labels
          ray.io/is-ray-node: "yes"
          ray.io/node-type: worker
          ray.io/group: "{groupName}"
        ray.io/cluster: "{$.metadata.name}"
        ray.io/identifier: "{$.metadata.name}-worker"
      containers:
        - name: wait-gcs-ready
          init: true
          defaultResources:
            requests: {cpu: 200m, memory: 256Mi}
            limits: {cpu: 200m, memory: 256Mi}

- group: ray.io
  kind: RayJob
  suspend: spec.suspend
  unknownLabels: &ray-cluster-labels
    - ray.io/cluster  # The cluster's name has a random suffix.
    - ray.io/identifier
    - ray.io/worker-group-replica-name
    - ray.io/worker-group-replica-index
    - ray.io/replica-host-index
  pods:
    - <<: *ray-head
      at: spec.rayClusterSpec
      labels: *ray-head-labels
      containers:
        - *ray-autoscaler
        - name: ray-job-submitter
          when: $.spec.submissionMode=SidecarMode
          defaultResources: &ray-submitter
            requests: {cpu: 500m, memory: 200Mi}
            limits: {cpu: "1", memory: 1Gi}
    - <<: *ray-workers
      at: spec.rayClusterSpec.workerGroupSpecs[*]
      labels: *ray-worker-labels
    - at: spec
      name: submitter
      template: submitterPodTemplate
      defaultTemplate:
        spec:
          restartPolicy: Never
          containers: [{name: ray-job-submitter, resources: *ray-submitter}]
      count: 1
      unless:
        - submissionMode=HTTPMode
        - submissionMode=InteractiveMode
        - submissionMode=SidecarMode
      labels: {job-name: "{$.metadata.name}", batch.kubernetes.io/job-name: "{$.metadata.name}"}

- group: ray.io
  kind: RayService
  unknownLabels: *ray-cluster-labels
  updates:  # A second cluster starts before the first one stops.
    - {maxSurge: 100%, maxUnavailable: 0}
  pods:
    - <<: *ray-head
      at: spec.rayClusterConfig
      labels: *ray-head-labels
    - <<: *ray-workers
      at: spec.rayClusterConfig.workerGroupSpecs[*]
      labels: *ray-worker-labels

- group: jobset.x-k8s.io
  kind: JobSet
  suspend: spec.suspend
  ownerLabel: jobset.sigs.k8s.io/jobset-name
  unknownLabels:
    - jobset.sigs.k8s.io/jobset-uid
    - jobset.sigs.k8s.io/job-key
    - jobset.sigs.k8s.io/job-index
    - jobset.sigs.k8s.io/job-global-index
    - jobset.sigs.k8s.io/job-group-index
    - batch.kubernetes.io/job-name
    - batch.kubernetes.io/controller-uid
    - batch.kubernetes.io/job-completion-index
    - job-name
    - controller-uid
  notSimulated:
    - metadata.annotations['alpha.jobset.sigs.k8s.io/exclusive-topology']
    - spec.replicatedJobs[*].template.metadata.annotations['alpha.jobset.sigs.k8s.io/exclusive-topology']
    - spec.volumeClaimPolicies[*]  # All the pods share these claims.
  pods:
    - at: spec.replicatedJobs[*]
      name: "{name}"
      template: template.spec.template
      count:
        - replicas
        - {field: template.spec.parallelism, max: template.spec.completions}
      labels:
        jobset.sigs.k8s.io/jobset-name: "{$.metadata.name}"
        jobset.sigs.k8s.io/replicatedjob-name: "{name}"
      claimTemplates: $.spec.volumeClaimPolicies[*].templates[*]

- group: leaderworkerset.x-k8s.io
  kind: LeaderWorkerSet
  ownerLabel: leaderworkerset.sigs.k8s.io/name
  unknownLabels:
    - leaderworkerset.sigs.k8s.io/group-key
    - leaderworkerset.sigs.k8s.io/group-index
    - leaderworkerset.sigs.k8s.io/subgroup-key
    - leaderworkerset.sigs.k8s.io/subgroup-index
  notSimulated:
    - metadata.annotations['leaderworkerset.sigs.k8s.io/exclusive-topology']
    - metadata.annotations['leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology']
    - spec.leaderWorkerTemplate.subGroupPolicy.subGroupPlacement[*]
  updates:  # It surges by whole groups, so the most that it could need is assumed.
    - when: spec.rolloutStrategy.rollingUpdateConfiguration.maxUnavailable=0
      maxSurge: 100%
      maxUnavailable: 0
    - when: spec.rolloutStrategy.rollingUpdateConfiguration.maxUnavailable=0%
      maxSurge: 100%
      maxUnavailable: 0
  pods:
    - at: spec.leaderWorkerTemplate
      name: leader
      template: [leaderTemplate, workerTemplate]
      count: $.spec.replicas
      labels:
        leaderworkerset.sigs.k8s.io/name: "{$.metadata.name}"
        leaderworkerset.sigs.k8s.io/worker-index: "0"
      claimTemplates: volumeClaimTemplates[*]
    - at: spec.leaderWorkerTemplate
      name: worker
      template: workerTemplate
      count: [$.spec.replicas, {field: size, minus: 1}]
      labels:
        leaderworkerset.sigs.k8s.io/name: "{$.metadata.name}"
      claimTemplates: volumeClaimTemplates[*]

- &kubeflow
  group: kubeflow.org
  kind: PyTorchJob
  suspend: spec.runPolicy.suspend
  unknownLabels: [training.kubeflow.org/replica-index]
  pods:
    - &kubeflow-replicas
      at: spec.pytorchReplicaSpecs[*]
      template: template
      count: replicas
      labels:
        training.kubeflow.org/job-name: "{$.metadata.name}"
        training.kubeflow.org/replica-type: "{$key}"

- <<: *kubeflow
  kind: TFJob
  pods: [{<<: *kubeflow-replicas, at: "spec.tfReplicaSpecs[*]"}]

- <<: *kubeflow
  kind: XGBoostJob
  pods: [{<<: *kubeflow-replicas, at: "spec.xgbReplicaSpecs[*]"}]

- <<: *kubeflow
  kind: PaddleJob
  pods: [{<<: *kubeflow-replicas, at: "spec.paddleReplicaSpecs[*]"}]

- <<: *kubeflow
  kind: JAXJob
  pods: [{<<: *kubeflow-replicas, at: "spec.jaxReplicaSpecs[*]"}]

- <<: *kubeflow
  kind: MXJob
  pods: [{<<: *kubeflow-replicas, at: "spec.mxReplicaSpecs[*]"}]

- <<: *kubeflow
  kind: MPIJob
  pods:  # The MPI operator labels a role, and the training operator a replica type.
    - at: spec.mpiReplicaSpecs.Launcher
      name: launcher
      template: template
      count: 1
      labels:
        training.kubeflow.org/job-name: "{$.metadata.name}"
        training.kubeflow.org/job-role: launcher
        training.kubeflow.org/replica-type: launcher
    - at: spec.mpiReplicaSpecs.Worker
      name: worker
      template: template
      count: {field: replicas, default: 0}
      labels:
        training.kubeflow.org/job-name: "{$.metadata.name}"
        training.kubeflow.org/job-role: worker
        training.kubeflow.org/replica-type: worker

- group: trainer.kubeflow.org
  kind: TrainJob
  notSimulated: [spec.runtimeRef]  # Its templates are in another object.
  pods: []

- group: batch.volcano.sh
  kind: Job
  unknownLabels: [volcano.sh/task-index]
  notSimulated:
    - spec.networkTopology
    - spec.tasks[*].partitionPolicy.networkTopology
    - spec.volumes[*]
  pods:
    - at: spec.tasks[*]
      name: "{name}"
      template: template
      count: {field: replicas, default: 0}
      labels:
        volcano.sh/job-name: "{$.metadata.name}"
        volcano.sh/task-spec: "{name}"

- group: argoproj.io
  kind: Rollout
  notSimulated:
    - spec.workloadRef
    - spec.strategy.canary.antiAffinity.requiredDuringSchedulingIgnoredDuringExecution
    - spec.strategy.blueGreen.antiAffinity.requiredDuringSchedulingIgnoredDuringExecution
  updates:
    - {when: spec.strategy.blueGreen, maxSurge: 100%, maxUnavailable: 0}
    - {when: spec.strategy.canary.trafficRouting, maxSurge: 100%, maxUnavailable: 0}
    - when: spec.strategy.canary
      maxSurge: spec.strategy.canary.maxSurge
      maxUnavailable: spec.strategy.canary.maxUnavailable
  pods:
    - template: spec.template
      count: spec.replicas
