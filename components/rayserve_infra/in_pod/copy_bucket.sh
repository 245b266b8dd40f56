# Copies a bucket's prefix, or one object, into a folder: copy_bucket.sh SOURCE FOLDER [RCLONE_OPTION...]
# It runs on rclone's image, which has no Python.
set -eu
source=$1 folder=$2
shift 2

fail() {
    printf 'error: %s\nhelp: %s\n' "$1" "$2" >&2
    exit 1
}

case $source in
gs://?*)
    remote=":gcs:${source#gs://}" keys="GOOGLE_CREDENTIALS"
    if [ -n "${GOOGLE_CREDENTIALS:-}" ]; then
        export RCLONE_GCS_SERVICE_ACCOUNT_CREDENTIALS="$GOOGLE_CREDENTIALS"
    fi
    ;;
s3://?*)
    remote=":s3:${source#s3://}" keys="AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    # rclone takes credentials from AWS's variables, but not the region.
    export RCLONE_S3_REGION="${RCLONE_S3_REGION:-${AWS_REGION:-${AWS_DEFAULT_REGION:-}}}"
    ;;
*) fail "the source is not a bucket's address" "start it with gs:// or s3://, as its \`kind\` says" ;;
esac

rclone copy --config=/dev/null --retries=3 --retries-sleep=3s --low-level-retries=5 --contimeout=20s --timeout=60s \
    --stats=30s --stats-one-line --stats-log-level=NOTICE "$@" -- "$remote" "$folder" ||
    fail "cannot copy $source; rclone says why above" \
        "check the address, and end a prefix with /; let the pod's service account read it, give a \`secret\` with $keys, or for a public bucket set \`anonymous\`"

# rclone is content with a prefix that holds nothing. Its --error-on-no-transfer would also fail a second run.
for entry in "$folder"/* "$folder"/.[!.]*; do
    if [ -e "$entry" ]; then
        printf '%s is in %s\n' "$source" "$folder"
        exit 0
    fi
done
fail "$source has no files, or none that \`include\` matches" "correct \`source\` or \`include\`"
