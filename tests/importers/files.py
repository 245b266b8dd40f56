"""Files of the kinds that people bring."""

RAY_SERVICE = """\
apiVersion: v1
kind: Secret
metadata: {name: hub}
stringData: {token: hunter2}
---
apiVersion: ray.io/v1alpha1
kind: RayService
metadata:
  name: text
  namespace: ml
spec:
  serviceUnhealthySecondThreshold: 900
  serveConfigV2: |
    applications:
      - name: app
        import_path: app:model
        args: {cached: yes}
        deployments:
          - name: Model
            num_replicas: 2
            ray_actor_options: {num_gpus: 1}
  rayClusterConfig:
    rayVersion: "2.55.0"
    headGroupSpec:
      rayStartParams: {dashboard-host: 0.0.0.0}
      template:
        spec:
          containers:
            - name: ray-head
              image: acme/model:1.4.0
              env: [{name: MODE, value: fast}]
              resources:
                limits: {memory: 8Gi}
                requests: {cpu: 2}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        template:
          spec:
            nodeSelector: {pool: l4}
            tolerations: [{key: gpu, operator: Equal, value: l4, effect: NoSchedule}]
            containers:
              - name: ray-worker
                image: acme/model:1.4.0
                env: [{name: MODE, value: fast}]
                resources:
                  limits: {memory: 16Gi, nvidia.com/gpu: 1}
                  requests: {cpu: 500m}
"""
IMPORTED = """\
config:
  rayserve:context: "<fill: the kube context to deploy to>"
  rayserve:namespace: ml
  rayserve:create_namespaces: false
  rayserve:operator: {install: false}
  rayserve:pools:
    text-gpu:
      kind: reference
      selector: {pool: l4}
      taints: [{key: gpu, value: l4, effect: NoSchedule}]
  rayserve:services:
    text:
      image: acme/model:1.4.0
      ray_version: 2.55.0
      auth: {enabled: false}
      availability: {enabled: false}
      env: {MODE: fast}
      head:
        cpu: 2
        memory: 8Gi
        run_replicas: true
        pod_patch: {spec: {affinity: null}}
      workers:
        - name: gpu
          replicas: 2
          pool: text-gpu
          cpu: 500m
          memory: 16Gi
          gpus: 1
      applications:
        - name: app
          import_path: app:model
          args: {cached: true}
          deployments:
            - name: Model
              num_replicas: 2
              ray_actor_options: {num_gpus: 1}
"""
SERVE_BUILD = """\
proxy_location: EveryNode
logging_config: {encoding: TEXT, logs_dir: null}
applications:
- name: app1
  route_prefix: /
  import_path: chat:app
  deployments:
  - name: Chat
    num_replicas: 3
    ray_actor_options: {num_cpus: 1.0, num_gpus: 0.5}
    max_ongoing_request: 5
"""
IN_ARGO = """\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: models}
spec:
  destination: {namespace: ml}
  source:
    repoURL: https://example.com/nebari-rayserve-pack.git
    helm:
      values: |
        image: {repository: acme/model, tag: 2.50.0-v3}
        orgCABundle: {configMapName: company}
        worker:
          replicas: 2
          livenessProbe: ~
          resources:
            limits: {nvidia.com/gpu: 1}
            requests: {memory: 8Gi}
        serveApplications:
          - {name: app, import_path: "app:model"}
"""
