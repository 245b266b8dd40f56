# yaml-language-server: $schema=stack.schema.json
config:
  rayserve:context: kind-kind
  rayserve:namespace: ray-dev
  rayserve:services:
    greeter:
      image: rayproject/ray:2.61.0-py311-cpu
      head: {cpu: 250m, memory: 3Gi}
      applications:
        - name: greeter
          import_path: greeter:app
          code: app
          deployments:
            - name: Greeter
              user_config: {greeting: Hello}
