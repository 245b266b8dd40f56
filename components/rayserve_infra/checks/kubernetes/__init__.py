"""What the API server, the kubelet and KubeRay would refuse."""
