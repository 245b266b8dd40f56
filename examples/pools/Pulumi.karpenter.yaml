# A Karpenter NodePool of spot nodes. It needs Karpenter in the cluster.
config:
  rayserve:context: ml
  rayserve:pools:
    gpu:
      kind: karpenter
      cluster_name: ml
      node_identity: KarpenterNodeRole-ml
      autoscaler_installed: true
      machine_type: g6.2xlarge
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
