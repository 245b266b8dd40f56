name: rayserve-infra
description: Ray Serve on Kubernetes, with KubeRay and GPU node pools
runtime:
  name: python
  options:
    virtualenv: .venv
stackConfigDir: stacks
