# yaml-language-server: $schema=stack.schema.json
# Small and CPU-only: it fits kind or minikube on a laptop. Every setting is in docs/stack-settings.md.
config:
  rayserve:context: kind-kind
  rayserve:namespace: ray-dev
  rayserve:services:
    embedder:
      image: rayproject/ray:2.61.0-py311-cpu
      model_files:
        - source: hf://Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9
          include: [tokenizer.json, onnx/model.onnx]
      head:
        cpu: 250m
        memory: 3Gi
      applications:
        - name: ranker
          route_prefix: /rank
          import_path: embedder:ranker
          code: examples/embedder
          runtime_env:
            pip: [onnxruntime==1.32.0, tokenizers==1.0.0]
          deployments:
            - name: Ranker
              user_config:
                top_k: 5
