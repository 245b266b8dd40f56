# GKE Autopilot makes a node for each worker.
config:
  rayserve:context: ml
  rayserve:pools:
    gpu:
      kind: gke_autopilot
      gpu_type: nvidia-l4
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
