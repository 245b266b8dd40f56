"""Choosing the files of a local folder that may go to the pods."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from rayserve_infra.findings import Finding, Refusal

_IGNORE_FILES = (".gitignore", ".rayignore")
# These differ from one machine to the next, and would change the digest.
_CLUTTER = GitIgnoreSpec.from_lines(
    [
        *(".git", ".hg", ".svn", ".idea/", ".vscode/", ".DS_Store", "Thumbs.db", "*.swp", "*~", "*.egg-info/"),
        *("__pycache__/", "*.pyc", ".*_cache/", ".hypothesis/", ".ipynb_checkpoints/", ".venv", *_IGNORE_FILES),
    ]
)
_SECRET_NAMES = GitIgnoreSpec.from_lines(
    [
        *(".env", ".env.*", "*.env", ".envrc", "*.key", "*.p12", "*.pfx", "*.jks", "*.ppk", "id_rsa", "id_ed25519"),
        *(".netrc", ".pypirc", ".git-credentials", "kubeconfig", ".kube/", ".ssh/", ".aws/"),
    ]
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\[rn])+\w")

_Rules = Sequence[tuple[Path, GitIgnoreSpec]]


def candidate_files(folder: Path) -> Iterator[Path]:
    """The files that no ignore file leaves out. `folder` is absolute and holds no link."""
    repository = next((path for path in (folder, *folder.parents) if (path / ".git").exists()), folder)
    above = [path for path in reversed(folder.parents) if path.is_relative_to(repository)]
    inherited = []
    for base, rule in (rule for path in above for rule in _rules_in(path)):
        # A folder that is itself ignored, such as a build's output, was still asked for by name.
        own_path = f"{folder.relative_to(base).as_posix()}/"
        inherited.append((base, GitIgnoreSpec([p for p in rule.patterns if not p.match_file(own_path)])))
    return _walk(folder, folder, inherited)


def holds_secret(folder: Path, file: Path, content: bytes) -> bool:
    names = (str(path.relative_to(folder)).lower() for path in (file, file.resolve()))
    return any(map(_SECRET_NAMES.match_file, names)) or bool(_PRIVATE_KEY.search(content))


def _walk(folder: Path, directory: Path, inherited: _Rules) -> Iterator[Path]:
    rules = [*inherited, *_rules_in(directory)]
    for path in sorted(directory.iterdir()):
        if _ignored(path, [*rules, (folder, _CLUTTER)]) or (path.is_dir() and (path / "pyvenv.cfg").exists()):
            continue
        if path.is_symlink() and not (path.is_file() and path.resolve().is_relative_to(folder)):
            message = f"{path.relative_to(folder)} is a link, but not to a file in the same folder"
            raise Refusal(Finding("code-link", (), message, "copy its target in, or list it in .rayignore"))
        if path.is_dir():
            yield from _walk(folder, path, rules)
        elif path.is_file():
            yield path


def _rules_in(directory: Path) -> _Rules:
    rules = []
    for file in (directory / name for name in _IGNORE_FILES if (directory / name).is_file()):
        content = file.read_bytes()
        # PowerShell's `>` writes UTF-16, and Notepad a byte-order mark.
        encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
        try:
            rules.append((directory, GitIgnoreSpec.from_lines(content.decode(encoding, "replace").splitlines())))
        except ValueError as error:
            raise Refusal(Finding("code-folder", (), f"cannot read {file}: {error}", "correct that line")) from None
    return rules


def _ignored(path: Path, rules: _Rules) -> bool:
    """As in git, the last rule that speaks decides."""
    suffix = "/" if path.is_dir() else ""
    answers = (rule.check_file(path.relative_to(base).as_posix() + suffix).include for base, rule in reversed(rules))
    return next((answer for answer in answers if answer is not None), False)
