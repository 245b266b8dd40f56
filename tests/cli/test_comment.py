"""The odd cases. The live tests make comments from real previews."""

import json

from rayserve_infra.cli.comment import MARKER

SERVICE = "urn:pulumi:dev::p::rayserve-infra:index:ServeStack$rayserve-infra:index:RayService::text"
SECRET = "urn:pulumi:dev::p::rayserve-infra:index:RayService$kubernetes:core/v1:Secret::text-env"


def comment(shell, preview):
    code, out, _ = shell.on(preview if isinstance(preview, str) else json.dumps(preview), "comment", name="dev.json")
    assert (code, out.startswith(MARKER)) == (0, True)
    return out


def test_no_value_and_no_other_programs_message_gets_in(shell):
    said = comment(
        shell,
        {
            "config": {"rayserve:services": "hunter2"},
            "steps": [{"op": "replace", "urn": SECRET, "newState": {"inputs": {"data": "hunter2"}}}],
            "diagnostics": [
                {"severity": "error", "message": "error: Traceback: hunter2"},
                {"severity": "info#err", "urn": SERVICE, "message": "hunter2"},
                {"severity": "warning", "urn": SECRET, "message": "hunter2"},
            ],
        },
    )
    assert "hunter2" not in said
    assert "`dev`: the preview failed" in said
    assert "! replace kubernetes:core/v1:Secret text-env" in said


def test_text_cannot_leave_its_fence_or_outgrow_a_comment(shell):
    diagnostics = [{"severity": "info", "urn": SERVICE, "message": f"```\n@everyone {n}"} for n in range(9000)]
    said = comment(shell, {"diagnostics": diagnostics})
    assert (said.count("\n````"), len(said) < 65_536, "... and more" in said) == (2, True, True)


def test_a_preview_that_printed_nothing_has_failed(shell):
    assert "`dev`: the preview failed" in comment(shell, "")
