# yaml-language-server: $schema=stack.schema.json
# Replace each <fill: ...>; `pulumi preview` names those that are left. Every setting is in docs/stack-settings.md.
config:
  rayserve:context: "<fill: the kube context of the production cluster>"
  rayserve:namespace: ray-prod
  # Pulumi refuses to delete or replace a service or a pool until an `up` has run without this.
  rayserve:protect: true
  rayserve:pools:
    gpu:
      kind: gke
      cluster_name: "<fill: the name of the GKE cluster>"
      location: "<fill: the cluster's region or zone>"
      zones: ["<fill: a zone of the cluster that has L4 GPUs>"]
      machine_type: g2-standard-8
      # Three for the workers, and as many for the second Ray cluster of an upgrade.
      max_nodes: 6
    high-memory:
      kind: gke
      cluster_name: "<fill: the name of the GKE cluster>"
      location: "<fill: the cluster's region or zone>"
      machine_type: n2-highmem-8
      max_nodes: 2
  rayserve:services:
    embedder:
      image: "<fill: the image built from examples/embedder/Dockerfile>"
      ray_version: "2.61.0"
      model_files: &model
        - source: hf://Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9
          include: [tokenizer.json, onnx/model.onnx]
      security: {restricted: true}
      fault_tolerance: true
      network_policy: &policy
        clients: [{namespace: "<fill: the namespace of the pods that call the models>"}]
      # With the Prometheus operator, `monitoring: true` is enough.
      monitoring: {prometheus: plain}
      head: {cpu: 2, memory: 8Gi}
      workers:
        # The third is started only for an update, so that a new replica runs before an old one stops.
        - {name: gpu, pool: gpu, min_replicas: 2, max_replicas: 3}
      applications:
        - name: ranker
          route_prefix: /rank
          import_path: embedder:ranker
          deployments:
            - name: Ranker
              num_replicas: 2
              ray_actor_options: {num_gpus: 1, accelerator_type: L4}
    search:
      image: "<fill: the image built from examples/embedder/Dockerfile>"
      ray_version: "2.61.0"
      model_files: *model
      security: {restricted: true}
      network_policy: *policy
      monitoring: {prometheus: plain}
      head: {cpu: 2, memory: 8Gi}
      workers:
        - name: index
          pool: high-memory
          resources: {index: 2}
          labels: {memory: high}
      applications:
        - name: search
          route_prefix: /search
          import_path: embedder:search
          args:
            documents:
              - Reset your password from the sign-in page.
              - Invoices are sent on the first day of each month.
              - Parcels arrive within three working days.
          deployments:
            - name: Search
              num_replicas: 1
              ray_actor_options:
                resources: {index: 1}
                label_selector: {memory: high}
