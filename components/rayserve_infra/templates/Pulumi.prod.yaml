# yaml-language-server: $schema=stack.schema.json
config:
  rayserve:context: prod  # The name of your production cluster's kube context.
  rayserve:namespace: ray-prod
  rayserve:protect: true  # Pulumi refuses to delete or replace the service.
  rayserve:services:
    greeter:
      image: rayproject/ray:2.61.0-py311-cpu
      head: {cpu: 1, memory: 4Gi}
      workers:
        - {name: cpu, cpu: 1, memory: 2Gi, min_replicas: 2, max_replicas: 3}
      applications:
        - name: greeter
          import_path: greeter:app
          code: app
          deployments:
            - name: Greeter
              num_replicas: 2
              ray_actor_options: {num_cpus: 1}
              user_config: {greeting: Hello}
