# Where operators' kinds keep their pod templates and counts. docs/operators.md has the format.

- group: ray.io
  kind: RayCluster
  suspend: spec.suspend
  autoscaling: [spec.enableInTreeAutoscaling]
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
      ports: &ray-ports {metrics: 8080}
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
      ports: *ray-ports
      containers:
        - name: wait-gcs-ready
          init: true
          defaultResources:
            requests: {cpu: 200m, memory: 256Mi}
            limits: {cpu: 200m, memory: 256Mi}

- group: ray.io
  kind: RayJob
  suspend: spec.suspend
  autoscaling: [spec.rayClusterSpec.enableInTreeAutoscaling]
  makes: &ray-cluster {kind: RayCluster, suffixes: ["-?????", "-raycluster-?????"]}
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
  autoscaling: [spec.rayClusterConfig.enableInTreeAutoscaling]
  makes: *ray-cluster
  unknownLabels: *ray-cluster-labels
  updates:  # A second cluster starts before the first one stops.
    - {sideBySide: true}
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
    - spec.rolloutStrategy.rollingUpdateConfiguration.partition
  updates:  # It surges by whole groups, so the most that it could need is assumed.
    - when: spec.rolloutStrategy.rollingUpdateConfiguration.maxUnavailable=0
      sideBySide: true
    - when: spec.rolloutStrategy.rollingUpdateConfiguration.maxUnavailable=0%
      sideBySide: true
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
  kind: TFJob
  suspend: spec.runPolicy.suspend
  autoscaling: [spec.elasticPolicy]
  labels: {training.kubeflow.org/job-name: "{$.metadata.name}"}
  unknownLabels: [training.kubeflow.org/replica-index]
  pods:
    - &replicas
      at: spec.tfReplicaSpecs[*]
      template: template
      count: replicas
      labels: {training.kubeflow.org/replica-type: "{$key}"}
      ports: {tfjob-port: 2222}

- <<: *kubeflow
  kind: PyTorchJob
  pods:
    - <<: *replicas
      at: spec.pytorchReplicaSpecs[*]
      ports: {pytorchjob-port: 23456}
      containers:
        - name: init-pytorch
          init: true
          when: [$key=Worker, $.spec.pytorchReplicaSpecs.Master]
          defaultResources:
            requests: {cpu: 50m, memory: 10Mi}
            limits: {cpu: 100m, memory: 20Mi}

- <<: *kubeflow
  kind: XGBoostJob
  pods: [{<<: *replicas, at: "spec.xgbReplicaSpecs[*]", ports: {xgboostjob-port: 9999}}]

- <<: *kubeflow
  kind: PaddleJob
  pods: [{<<: *replicas, at: "spec.paddleReplicaSpecs[*]", ports: {master: 36543}}]

- <<: *kubeflow
  kind: JAXJob
  pods: [{<<: *replicas, at: "spec.jaxReplicaSpecs[*]", ports: {jaxjob-port: 6666}}]

- <<: *kubeflow
  kind: MXJob
  pods: [{<<: *replicas, at: "spec.mxReplicaSpecs[*]", ports: {mxjob-port: 9091}}]

- <<: *kubeflow
  kind: MPIJob  # The training operator's.
  pods:
    - at: spec.mpiReplicaSpecs.Launcher
      name: launcher
      template: template
      count: 1
      labels: {training.kubeflow.org/replica-type: launcher}
      containers:
        - name: kubectl-delivery
          init: true
          defaultResources:
            limits: {cpu: 100m, memory: 512Mi, ephemeral-storage: 5Gi}
    - &mpi-workers
      at: spec.mpiReplicaSpecs.Worker
      name: worker
      template: template
      count: {field: replicas, default: 0}
      labels: {training.kubeflow.org/replica-type: worker}

- <<: *kubeflow
  kind: MPIJob  # The MPI operator's, whose launcher belongs to a Job.
  version: v2beta1
  ownerLabel: training.kubeflow.org/job-name
  labels:
    training.kubeflow.org/job-name: "{$.metadata.name}"
    training.kubeflow.org/operator-name: mpi-operator
  pods:
    - at: spec.mpiReplicaSpecs.Launcher
      name: launcher
      template: template
      count: 1
      labels: {training.kubeflow.org/job-role: launcher}
    - <<: *mpi-workers
      labels: {training.kubeflow.org/job-role: worker}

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
    - {when: spec.strategy.blueGreen, sideBySide: true}
    - {when: spec.strategy.canary.trafficRouting, sideBySide: true}
    - when: spec.strategy.canary
      maxSurge: spec.strategy.canary.maxSurge
      maxUnavailable: spec.strategy.canary.maxUnavailable
  pods:
    - template: spec.template
      count: spec.replicas
