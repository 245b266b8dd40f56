"""Stack files as people save them."""

import json

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.cli.shell import STACK, ray_service_in

MERGED = "shared: &group {name: other, cpu: 2}\n" + STACK.replace(
    "name: w\n          cpu: 2", "<<: *group\n          name: w"
)
SAME = {
    "byte-order mark": STACK.encode("utf-8-sig"),
    "CRLF": STACK.replace("\n", "\r\n"),
    "UTF-16": STACK.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + STACK).encode("utf-16-be"),
    "comments and markers": "# ü\n---\n" + STACK.replace("\n", "  # note\n") + "---\n",
    "anchors and merge keys": MERGED,
    "nulls": STACK + "      env_from_secrets:\n      env: null\n  rayserve:pools: ~\n  rayserve:namespace:\n",
    "quoted numbers": STACK.replace(": 2\n", ': "2"\n').replace("num_cpus: 1", "num_cpus: '1'"),
    "JSON in a string": "config:\n  rayserve:context: kind\n  rayserve:services: >\n    "
    + json.dumps(yaml.safe_load(STACK)["config"]["rayserve:services"]),
}
BOMB = "a0: &a0 [a, a, a, a, a, a, a, a, a]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_it_reads_like_a_clean_file(shell, content):
    assert shell.on(content, "render") == shell.on(STACK, "render")


@pytest.mark.parametrize(
    ("content", "code", "line", "says"),
    [
        (STACK + "      image: acme/other:1\n", 2, 17, "duplicate key `image`, first given on line 5"),
        (STACK.replace("          cpu", "\tcpu"), 2, 9, "tab"),
        (STACK.replace("          cpu", "\tcpu").encode("utf-16"), 2, 9, "tab"),
        (STACK.replace("image: ", "image:\xa0"), 2, 5, "no-break space"),
        (f"```yaml\n{STACK}```\n", 2, 1, "Markdown"),
        (STACK.replace("app:model", "app: model"), 2, 12, "is not YAML"),
        (STACK.replace("Model", "Modèle").encode("cp1252"), 2, 14, "is not text"),
        (STACK + "---\nconfig: {}\n", 2, 18, "second document"),
        (STACK.replace("cpu: 2", "cpu: *cpu"), 2, 9, "no anchor `cpu`"),
        ("a: &a [*a]", 2, 1, "no anchor `a`"),
        ("- a list", 2, 1, "is not a stack file"),
        (BOMB, 2, 6, "over 500,000 values"),
        ("a: " + "[" * 100_000, 2, 1, "deeper than 100"),
        ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)), 2, 101, "deeper than 100"),
        ("#" * 5_000_001, 2, None, "over 5,000,000 bytes"),
        (STACK.replace('"2.61.0"', "2.10"), 1, 6, "put it in quotes"),
        (STACK + "      env: {SINCE: 2026-01-02}\n", 1, 17, "put it in quotes"),
        (MERGED.replace("cpu: 2", "cpu: two"), 1, 1, "not a Kubernetes quantity"),
        (STACK + "  namespace: ml\n", 0, 17, "`rayserve:namespace`"),
        (STACK + "rayserve:namespace: ml\n", 0, 17, "under `config:`"),
        ("", 1, 1, "add `context`"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_a_mistake_in_the_text_is_told_with_its_line(shell, content, code, line, says):
    found, [finding] = shell.check(content)
    assert (found, finding["line"]) == (code, line)
    assert says in f"{finding['message']} {finding['help']}"


def test_unquoted_words_and_numbers_arrive_as_pulumi_passes_them(shell):
    """The values are what `pulumi config --json` of Pulumi 3.125 gives for this text."""
    written = "{a: yes, b: 1e3, c: 0x1F, d: 1_000, e: 08, f: 010, g: 1:30, h: True, i: .5, j: 1.0, k: '1', 1.10: ~}"
    passed = ["yes", 1000, 31, 1000, 8, 8, "1:30", True, 0.5, 1, "1", None]
    args = application(shell.on(STACK + f"          args: {written}\n", "render")[1])["args"]
    assert repr(args) == repr(dict(zip([*"abcdefghijk", "1.1"], passed, strict=True)))


def application(rendered):
    return yaml.safe_load(ray_service_in(rendered)["spec"]["serveConfigV2"])["applications"][0]


SHARED_FOLDER = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


@SHARED_FOLDER
@given(st.text(min_size=1) | st.sampled_from(["$(id)", "`id`", "'; id; '", 'a"\n\nb\n', "ünï", "a\x85b", "y", "1e3"]))
def test_text_arrives_unchanged(shell, text):
    stack = yaml.safe_load(STACK)
    stack["config"]["rayserve:services"]["text"]["applications"][0] |= {"name": text, "args": {text: text}}
    arrived = application(shell.on(yaml.safe_dump(stack, default_style='"').replace("!!int ", ""), "render")[1])
    assert (arrived["name"], arrived["args"]) == (text, {text: text})


@SHARED_FOLDER
@given(
    st.lists(
        st.tuples(
            st.integers(0, len(MERGED)),
            st.binary(max_size=3)
            | st.sampled_from([b"[", b"{", b"&a ", b"*a", b"<<: ", b"? ", b"!!set ", b"\n", b"- ", b": "]),
        ),
        max_size=3,
    )
)
def test_any_bytes_give_findings_and_never_a_traceback(shell, insertions):
    content = MERGED.encode()
    for at, inserted in insertions:
        content = content[:at] + inserted + content[at:]
    code, findings = shell.check(content)
    assert (code > 0) == any(finding["severity"] == "error" for finding in findings)
