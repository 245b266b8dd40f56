name: Deploy

on:
  push:
    branches: [main]

permissions: {}

jobs:
  dev:
    if: vars.PULUMI_BACKEND_URL != ''
    runs-on: ubuntu-latest
    environment: dev
    # One deploy of a stack at a time, and none is cut short.
    concurrency: {group: deploy-dev, cancel-in-progress: false}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m venv .venv && .venv/bin/pip install --quiet -r requirements.txt
      - uses: pulumi/actions@v6
      # For a cloud's cluster, pools or state, sign in to it here.
      - name: Deploy dev
        env:
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          KUBECONFIG_CONTENT: ${{ secrets.KUBECONFIG_CONTENT }}
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
        run: |
          (umask 077 && printf '%s\n' "$KUBECONFIG_CONTENT" > "$KUBECONFIG")
          pulumi up --yes --non-interactive --stack=dev

  # Give the environment `prod` required reviewers: that is the approval.
  prod:
    needs: dev
    runs-on: ubuntu-latest
    environment: prod
    concurrency: {group: deploy-prod, cancel-in-progress: false}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m venv .venv && .venv/bin/pip install --quiet -r requirements.txt
      - uses: pulumi/actions@v6
      # For a cloud's cluster, pools or state, sign in to it here.
      - name: Deploy prod
        env:
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          KUBECONFIG_CONTENT: ${{ secrets.KUBECONFIG_CONTENT }}
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
        run: |
          (umask 077 && printf '%s\n' "$KUBECONFIG_CONTENT" > "$KUBECONFIG")
          pulumi up --yes --non-interactive --stack=prod
