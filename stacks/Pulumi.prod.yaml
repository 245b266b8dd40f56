# yaml-language-server: $schema=stack.schema.json
# Replace each <fill: ...>; `pulumi preview` names those that are left. Every setting is in docs/stack-settings.md.
config:
  rayserve:context: "<fill: the kube context of the production cluster>"
  rayserve:namespace: ray-prod
  rayserve:pools:
    gpu:
      kind: gke
      cluster_name: "<fill: the name of the GKE cluster>"
      location: "<fill: the cluster's region or zone>"
      zones: ["<fill: a zone of the cluster that has L4 GPUs>"]
      machine_type: g2-standard-8
      # Two for the replicas, and two for the second Ray cluster of an upgrade.
      max_nodes: 4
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
      env: &model
        MODEL_URL: https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9
      head: {cpu: 2, memory: 8Gi}
      workers:
        - {name: gpu, pool: gpu, replicas: 2}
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
      env: *model
      head: {cpu: 2, memory: 8Gi}
      workers:
        - name: index
          pool: high-memory
          resources: {index: 1}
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
              ray_actor_options:
                resources: {index: 1}
                label_selector: {memory: high}
