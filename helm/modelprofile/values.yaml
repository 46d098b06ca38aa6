# No image is published. Build the Dockerfile's two targets, push them to your registry, and name them here.
image: ""
runnerImage: ""
imagePullPolicy: IfNotPresent
# Each as {name: ...}. Runs pull our images too, so these Secrets must exist in every namespace that has profiles.
imagePullSecrets: []

# Watch only these namespaces, with a Role in each instead of a ClusterRole. Empty means all.
namespaces: []

# What a profile may ask for beyond a restricted pod.
policy:
  allowRoot: false
  serviceAccounts: []
  # Names or patterns, such as batch-*, of PriorityClasses and Kueue's WorkloadPriorityClasses. A class that starts
  # with system- is allowed only when it is named in full.
  priorityClasses: ["*"]
  # TensorBoard has no login. NodePort and LoadBalancer open it to the world outside the cluster.
  expose: [PortForward, ClusterIP]

# Tracing pods that are already running (docs/live.md). It lets the operator set one annotation on pods that opted in.
targets:
  enabled: false
  # Both the request and the limit of the sidecar that such a pod gets.
  sidecar: {cpu: 100m, memory: 64Mi}

# The claim that is made for a profile without spec.output.
resultsClaim:
  size: 5Gi
  storageClassName: ""
  accessMode: ReadWriteOnce

# How long a pod that cannot start, as for a missing ConfigMap, keeps its node and GPUs before it is tried again later.
stuckPodSeconds: 120

operator:
  # All replicas work at once. Two or more get a disruption budget, and are spread over nodes.
  replicas: 1
  # The limit holds at least 10,000 profiles; docs/performance.md has what they take.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

# The prepare and publish containers of each run. Where the workload has limits, publish gets an eighth of them, within
# these requests and limits. The memory limit fits about 8 GB of unpacked traces.
publish:
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {cpu: "4", memory: 4Gi}

# The profiler tab loads the newest runs that fit in this limit.
tensorboard:
  resources:
    requests: {cpu: 50m, memory: 512Mi}
    limits: {cpu: "2", memory: 2Gi}

crd:
  # Turn off for a second release in the same cluster.
  install: true

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Labels by which your Prometheus selects ServiceMonitors and rules.
  labels: {}
