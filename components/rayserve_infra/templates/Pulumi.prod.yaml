# yaml-language-server: $schema=stack.schema.json
config:
  rayserve:context: prod  # The name of your production cluster's kube context.
  rayserve:namespace: ray-prod
  rayserve:services:
    greeter:
      image: rayproject/ray:2.61.0-py311-cpu
      head: {cpu: 1, memory: 4Gi}
      workers:
        - {name: cpu, cpu: 1, memory: 2Gi, replicas: 2}
      applications:
        - name: greeter
          import_path: greeter:app
          code: app
          deployments:
            - name: Greeter
              num_replicas: 2
              ray_actor_options: {num_cpus: 1}
              user_config: {greeting: Hello}
