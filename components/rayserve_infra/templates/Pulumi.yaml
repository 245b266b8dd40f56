name: PROJECT_NAME
runtime:
  name: python
  options:
    virtualenv: .venv
stackConfigDir: stacks
