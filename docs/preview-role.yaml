# All that `pulumi preview` needs. It can read no Secret, and change nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayserve-preview
rules:
  # What a change will restart, and whether a second cluster has room.
  - {apiGroups: [ray.io], resources: [rayservices], verbs: [get]}
  - {apiGroups: [ray.io], resources: [rayclusters], verbs: [list]}
  - {apiGroups: [""], resources: [pods, services], verbs: [list]}
  # Who owns the namespaces, the operator and a pool's nodes, and whether the CRDs are current.
  - {apiGroups: [""], resources: [namespaces, nodes], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get]}
  # How many nodes a cloud pool has, when its bounds change.
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  # Whether Redis can get a volume.
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [list]}
  # The API server's addresses, for a network policy.
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [get]}
---
# Only for a stack with a cloud pool: whether an edit replaces it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rayserve-preview
  namespace: kube-system
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [list]}
