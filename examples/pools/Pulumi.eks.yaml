# An EKS managed node group. It needs pulumi-aws, and Cluster Autoscaler in the cluster.
config:
  rayserve:context: ml
  rayserve:pools:
    gpu:
      kind: eks
      cluster_name: ml
      node_identity: arn:aws:iam::111122223333:role/ml-nodes
      subnet_ids: [subnet-0a1b2c3d, subnet-4e5f6a7b]
      autoscaler_installed: true
      machine_type: g6.2xlarge
      max_nodes: 4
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
