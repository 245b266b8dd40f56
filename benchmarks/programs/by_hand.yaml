# The trial application under a RayService with KubeRay's defaults.
apiVersion: ray.io/v1
kind: RayService
metadata: {name: by-hand, namespace: default}
spec:
  serveConfigV2: |
    applications:
      - {name: app, import_path: "trial:app"}
  rayClusterConfig:
    headGroupSpec:
      rayStartParams: {num-cpus: "1"}
      template:
        spec:
          containers:
            - name: ray
              image: docker.io/rayproject/ray:2.61.0-py311-cpu
              env: [{name: PYTHONPATH, value: /code}]
              resources: {requests: {cpu: 100m, memory: 3Gi}, limits: {memory: 3Gi}}
              volumeMounts: [{name: code, mountPath: /code}]
          volumes: [{name: code, configMap: {name: by-hand}}]
