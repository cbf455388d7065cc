# Required: the image that you built from the Dockerfile, with its tag.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# Required: a Secret whose keys become variables. It needs IRONHAND_STORE_URL and SESSION_API_KEY, and may have the model's.
secret: ""

replicas: 2

sandboxes:
  image: python:3.13
  # The servers may run anything in this namespace, so keep it for them. The default is RELEASE-sandboxes.
  namespace: ""
  createNamespace: true

# The projects and Ironhand's own files, which all replicas share.
volume:
  existingClaim: ""
  storageClass: null
  # ReadWriteOnce will do for one replica, or for one node.
  accessMode: ReadWriteMany
  size: 100Gi

# The names that the server is reached by, besides those of its Service.
hosts: []

# Any of Ironhand's, by their dotted keys. Clients cannot loosen these.
settings:
  server.max_runs: 64

resources:
  requests: {cpu: 250m, memory: 512Mi}
nodeSelector: {}
tolerations: []
