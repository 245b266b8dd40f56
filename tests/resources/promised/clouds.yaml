# What this registers is a promise to users: never edit it or its record.
config:
  rayserve:context: kind
  rayserve:pools:
    gke: {kind: gke, cluster_name: ml, location: us-east4, zones: [us-east4-a], machine_type: g2-standard-8, max_nodes: 4}
    autopilot: {kind: gke_autopilot, gpu_type: nvidia-l4}
    eks: {kind: eks, cluster_name: ml, node_identity: "arn:aws:iam::111122223333:role/nodes", subnet_ids: [subnet-1a], machine_type: g6.2xlarge, max_nodes: 4}
    karpenter: {kind: karpenter, cluster_name: ml, node_identity: nodes, machine_type: g6.2xlarge, max_nodes: 4, spot: true}
    aks: {kind: aks, cluster_name: ml, resource_group: ml, machine_type: Standard_NC8as_T4_v3, max_nodes: 4}
  rayserve:services:
    text:
      image: registry.example.com/model:1.0.0
      ray_version: "2.61.0"
      workers:
        - {name: gke, pool: gke}
        - {name: autopilot, pool: autopilot}
        - {name: eks, pool: eks}
        - {name: karpenter, pool: karpenter}
        - {name: aks, pool: aks}
      applications: [{import_path: "app:model"}]
