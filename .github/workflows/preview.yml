name: Preview

on: pull_request

permissions: {}

concurrency:
  group: preview-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  # Needs no credentials, so forks get it too.
  check:
    runs-on: ubuntu-latest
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
      - run: .venv/bin/rayserve-infra check --format github

  # Runs the pull request's code, so the secrets of the environment `preview` should only be able to read.
  preview:
    if: >-
      vars.PULUMI_BACKEND_URL != '' && github.actor != 'dependabot[bot]'
      && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    environment: preview
    permissions:
      contents: read
    outputs:
      has-comment: ${{ steps.upload.outcome == 'success' }}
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
      - name: Preview each stack
        env:
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          KUBECONFIG_CONTENT: ${{ secrets.KUBECONFIG_CONTENT }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
        run: |
          (umask 077 && printf '%s\n' "$KUBECONFIG_CONTENT" > "$KUBECONFIG")
          mkdir "$RUNNER_TEMP/previews"
          status=0
          for file in stacks/Pulumi.*.yaml; do
            stack="${file#stacks/Pulumi.}"
            stack="${stack%.yaml}"
            pulumi preview --json --non-interactive --stack="$stack" > "$RUNNER_TEMP/previews/$stack.json" || {
              status=1
              jq -r '.diagnostics[]? | select(.severity == "error") | .message' "$RUNNER_TEMP/previews/$stack.json" || true
            }
          done
          .venv/bin/rayserve-infra comment --commit="$COMMIT" "$RUNNER_TEMP"/previews/*.json > "$RUNNER_TEMP/comment.md"
          exit "$status"
      - id: upload
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: comment
          path: ${{ runner.temp }}/comment.md
          if-no-files-found: error
          retention-days: 1

  # The only job that may write, and it runs none of the pull request's code.
  comment:
    needs: preview
    if: ${{ !cancelled() && needs.preview.outputs.has-comment == 'true' }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: comment
      - name: Keep one comment up to date
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- rayserve-infra -->"))) | .id'
          id=$(gh api --paginate "$ISSUES/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$ISSUES/comments/$id" --field body=@comment.md
          else
            gh api --silent "$ISSUES/$NUMBER/comments" --field body=@comment.md
          fi
