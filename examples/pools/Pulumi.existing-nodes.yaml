# Nodes that the cluster already has.
config:
  rayserve:context: ml
  rayserve:pools:
    gpu:
      kind: existing_nodes
      nodes: [gpu-1, gpu-2]
      machine: {gpus: 4, cpu: 48, memory: 192Gi, accelerator_type: L4}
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
