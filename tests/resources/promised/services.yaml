# What this renders is a promise to users: never edit it or its record. For a new setting, add a stack beside it, and
# make its record with `PROMISE=1 pytest tests/resources/test_examples.py`.
config:
  rayserve:context: kind
  rayserve:namespace: ml
  rayserve:pools:
    own: {kind: existing_nodes, nodes: [gpu-1], machine: {gpus: 8, cpu: 64, memory: 256Gi, accelerator_type: L4}}
    theirs: {kind: reference, selector: {team: ml}, taints: []}
  rayserve:services:
    shipped:
      image: rayproject/ray:2.61.0
      env: {PLAIN: "$(text) $$ $HOME", KEY: {secure: hidden}, HELD: {secret: hub, key: token}}
      env_from_secrets: [more]
      grpc_options: {grpc_servicer_functions: [protos.add]}
      workers:
        - {name: fixed, pool: own, replicas: 2, resources: {index: 1}, labels: {disk: ssd}}
        - {name: ranged, pool: theirs, max_replicas: 3, pod_patch: {spec: {priorityClassName: high}}}
        - {name: anywhere, gpus: 1}
      applications:
        - name: app
          import_path: app:model
          code: src
          deployments: [{name: Model, num_replicas: 2, ray_actor_options: {num_gpus: 1}}]
      patch: {spec: {serveService: {spec: {type: LoadBalancer}}}}
    old-ray:
      image: registry.example.com/model:1.0.0
      ray_version: "2.43.0"
      workers: [{name: cpu, max_replicas: 2, resources: {index: 1}}]
      applications: [{import_path: "app:model"}]
    notebooks:
      image: rayproject/ray:2.61.0
      auth: {enabled: false}
    production:
      image: rayproject/ray:2.61.0
      workers: [{name: cpu, min_replicas: 2, max_replicas: 3}]
      model_files:
        - {source: "hf://acme/model@main"}
        - {source: "gs://acme/index", path: /index, variable: INDEX}
      ca_bundle: {config_map: company}
      volumes: [{path: /cache, scratch: 1Gi}]
      service_account: {annotations: {iam.gke.io/gcp-service-account: models@acme.iam.gserviceaccount.com}}
      fault_tolerance: true
      expose: {ingress: {host: a.example.com}, http_route: {host: b.example.com, gateway: public}}
      network_policy: {clients: [{namespace: web}]}
      monitoring: true
      applications:
        - import_path: app:model
          code: src
          deployments: [{name: Model, num_replicas: 2, ray_actor_options: {num_cpus: 1}}]
