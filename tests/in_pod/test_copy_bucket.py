"""The script around rclone, with a stand-in that reports how it was called."""

import pytest

from tests.builders import write
from tests.in_pod.pod import Pod

REPORT = 'for last; do :; done; { printf "%s\\n" "$@"; printenv; } > "$last/call"'


def pod_with(folder, rclone, **settings):
    write(folder, {"bin/rclone": f"#!/bin/sh\n{rclone}\n"})
    (folder / "bin/rclone").chmod(0o755)
    return Pod(folder, **settings)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (
            {"source": "s3://acme/a b;$(PATH)`id`", "env": {"AWS_REGION": "eu-west-1"}},
            {":s3:acme/a b;$(PATH)`id`", "--s3-env-auth", "--s3-provider=AWS", "RCLONE_S3_REGION=eu-west-1"},
        ),
        (
            {"source": "gs://acme/bert", "include": ["*.json"], "env": {"GOOGLE_CREDENTIALS": '{"a": 1}'}},
            {":gcs:acme/bert", "--include=/**.json", 'RCLONE_GCS_SERVICE_ACCOUNT_CREDENTIALS={"a": 1}'},
        ),
    ],
)
def test_rclone_is_given_the_settings_as_text(tmp_path, settings, expected):
    pod = pod_with(tmp_path, REPORT, **settings)
    pod.prepare()
    assert expected <= set(pod.files()["call"].decode().splitlines())


def test_an_empty_result_is_an_error_but_a_second_run_is_not(tmp_path):
    pod = pod_with(tmp_path, "exit 0", source="s3://acme/typo")
    assert "s3://acme/typo has no files" in pod.failure()
    write(tmp_path / "model-0", {"w.bin": "1"})
    assert "s3://acme/typo is in" in pod.prepare()


def test_a_failed_copy_names_the_ways_to_sign_in(tmp_path):
    assert "with GOOGLE_CREDENTIALS" in pod_with(tmp_path, f"{REPORT}; exit 7", source="gs://acme/bert").failure()
