"""Reviewing stack files, with no Pulumi."""

from contextlib import chdir
from pathlib import Path

from rayserve_infra.checks.review import StackReview, review_settings
from rayserve_infra.checks.rules import judged
from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.spec.service import defaults_for_stack
from rayserve_infra.spec.stack_file import Project, StackFile, stack_name


def stack_files(path: Path) -> list[Path]:
    """The file itself, or those of the project that a folder is in."""
    if not path.is_dir():
        return [path]
    project = Project.around(path)
    if files := list(project.stack_files().values()) if project else sorted(path.glob("Pulumi.*.y*ml")):
        return files
    message = "has no stack file" if project else "is in no Pulumi project"
    raise Refusal(Finding("unreadable-file", (), message, "give the path of a stack file", file=str(path)))


def review_file(path: Path) -> StackReview:
    """Raises a refusal only if the file cannot be read."""
    project = Project.around(path.parent)
    file = StackFile(path, project)
    with chdir(project.program_folder if project else Path.cwd()):
        review = review_settings(file.settings(), defaults_for_stack(stack_name(path)))
    in_text = judged(file.findings(), review.spec.checks) if review.spec else file.findings()
    review.findings = file.locate([*in_text, *review.findings])
    return review
