# Required. "make image IMAGE=..." builds one, for you to push.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The members: 1, 3, 5 or 7. An upgrade changes it live. With 0, the release has only readReplicas.
replicas: 3
# The replicas at the install, for a tool that renders the chart without the cluster. It needs this to change them.
firstReplicas: 0

# Begins an empty history, in an empty prefix. Only an install heeds it. Without it the
# members restore what the bucket holds, or wait.
newCluster: false

bucket:
  # Required: s3://name/prefix, gs://name/prefix or azblob://container/prefix, with a prefix
  # that no other cluster uses.
  url: ""
  region: ""
  # For an S3-compatible store. On Azure, https://ACCOUNT.blob.core.windows.net.
  endpoint: ""
  # A Secret of variables, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AZURE_STORAGE_KEY.
  # Without one, the pod's identity is used.
  credentialsSecret: ""
  # "sync" acknowledges a write only once the bucket has it, and "async" ships it a second later. The
  # default is sync for one replica on an emptyDir, which loses its only disk with every pod, and else async.
  durability: ""

serviceAccount:
  # Such as eks.amazonaws.com/role-arn.
  annotations: {}

# The workload identity by which the pods reach the bucket.
identity:
  google:
    # The IAM account to act as. Leave it out to grant the bucket to the pods' own principal.
    serviceAccount: ""
  azure:
    clientId: ""
    # Only if it is not the cluster's.
    tenantId: ""

# Servers that serve reads from the bucket alone, behind the Service NAME-replicas. They take the
# release's tls.clientSecret and other values, except those that are set here.
readReplicas:
  count: 0
  # As above. With a url, as for a copy of the bucket, they take nothing of the release's bucket.
  bucket: {}
  # With annotations or an identity, they get the service account NAME-replicas.
  serviceAccount: {}
  identity: {}
  # Keys of zoo.cfg, such as bucket.maxStaleness, on top of the release's config.
  config: {}
  resources: {}

storage:
  # "volume" or "emptyDir". Fixed at the install, as are a volume's size and class.
  type: volume
  # In Mi, Gi or Ti. Half of it becomes bucket.maxBacklog.
  size: 8Gi
  className: ""

# Members log in to each other with a password.
peerAuth:
  # none, accept, send or require, and an upgrade may move it by one. Empty is "require" at an
  # install, and otherwise what is installed.
  stage: ""
  # A Secret whose key "password" has 32 characters or more. Without one, the chart makes it.
  secret: ""

# Each Secret holds tls.key, tls.crt and ca.crt, as cert-manager writes them.
tls:
  # Clients then connect to port 2281, and 2181 is closed.
  clientSecret: ""
  # For *.NAME-peers.NAMESPACE.svc.cluster.local, as both server and client.
  peerSecret: ""

# Any other keys of zoo.cfg. These win over the chart's defaults.
config: {}

# Has the API server hold a rolling update while another member is not ready. It is an
# admission policy, and so needs rights over the whole cluster to install.
rolloutGuard: true
# How long an updated member must have been ready before the rollout goes on. This outlasts
# CoreDNS's cache, of which each replica has its own.
minReadySeconds: 30
# How long a server may take to stop. Keep it above drainTime, 2 s and twice bucket.drainTimeout, which make 20 s
# by default. A member's pod gets 2 s more, in which it leaves the Service.
terminationGracePeriodSeconds: 30

# The members that should lead, by their ids, as in {1: 10, 2: 5}. The highest that is up does, and the rest have 0.
leaderPriority: {}

# DoNotSchedule or ScheduleAnyway.
spread:
  # For a pod that cannot be spread evenly over the zones.
  zones: ScheduleAnyway
  # For a pod that would share a node with another member, as in a cluster of one node.
  nodes: DoNotSchedule

serviceMonitor:
  enabled: false
  labels: {}

# The rules of alerts.yaml, for this release. It needs the serviceMonitor.
prometheusRule:
  enabled: false
  labels: {}

resources:
  requests: {cpu: 250m, memory: 512Mi}

clusterDomain: cluster.local
# These win over the chart's: user, group and fsGroup 1000, or on OpenShift the project's own.
podSecurityContext: {}
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
env: []
volumes: []
volumeMounts: []
