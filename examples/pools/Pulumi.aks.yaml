# An AKS agent pool of spot nodes. It needs pulumi-azure-native.
config:
  rayserve:context: ml
  rayserve:pools:
    gpu:
      kind: aks
      cluster_name: ml
      resource_group: ml
      machine_type: Standard_NC8as_T4_v3
      max_nodes: 4
      spot: true
  rayserve:services:
    embedder:
      image: registry.example.com/embedder:1.0
      ray_version: "2.61.0"
      workers:
        - {name: gpu, pool: gpu, min_replicas: 1, max_replicas: 2}
      applications:
        - import_path: embedder:ranker
          deployments:
            - {name: Ranker, ray_actor_options: {num_gpus: 1}}
