import pytest

from tests.checks.stacks import findings, worker


@pytest.mark.parametrize(
    ("edit", "says"),
    [
        ({"availability": {"enabled": False, "drain_s": 5}}, "drain_s would do nothing"),
        ({"security": {"restricted": False, "user": 5}}, "only for a restricted pod"),
        ({"monitoring": {"alerts": False, "max_queued": 5}}, "`max_queued` would do nothing"),
        ({"monitoring": {"enabled": True}}, "write `monitoring: true`"),
        ({"fault_tolerance": {"username": "a"}}, "add `redis_address`"),
        ({"fault_tolerance": {"redis_address": "a:1", "storage": "1Gi"}}, "remove `redis_address`"),
        ({"fault_tolerance": {"redis_address": "redis://:hunter2@a:1"}}, "give `username` and `password`"),
        ({"fault_tolerance": {"redis_address": "a:1", "password": "hunter2 *"}}, "to a shell"),
        ({"fault_tolerance": {"redis_address": "a:1", "password": "<fill: it>"}}, "config set --secret"),
        ({"rayserve:registry": {"mirror": "https://a:hunter2@example.com"}}, "no https://"),
        ({"service_account": {"name": "a", "annotations": {"a": "b"}}}, "not annotated from here"),
        ({"volumes": [{"path": "/a"}]}, "exactly one source"),
        ({"volumes": [{"path": "/dev/shm", "scratch": "1Gi"}]}, "would hide"),
        ({"expose": {"ingress": {"host": "https://a.example.com"}}}, "no https://"),
        ({"expose": {"ingress": {"host": "a", "tls": "a"}}}, "did you mean `tls_secret`"),
        ({"expose": {"ingress": {"host": "a", "dashboard_host": "a"}}}, "a name of its own"),
        ({"network_policy": {"clients": [{}]}}, "either pods or addresses"),
        ({"network_policy": {"clients": [{"cidr": "10.0.0.1/8"}]}}, "host bits"),
        ({"imagePullSecrets": ["a"]}, "did you mean `pull_secrets`"),
    ],
)
def test_a_mistake_gets_its_fix_and_repeats_no_secret(edit, says):
    said = "\n".join(map(str, findings(worker(), edit)))
    assert says in said
    assert "hunter2" not in said


@pytest.mark.parametrize("word", [True, "true", "True", {}, False, "false"])
def test_a_switch_may_be_a_word(word):
    assert [finding.rule for finding in findings({"fault_tolerance": word})] == ["no-effect"] * (
        word not in (False, "false")
    )
