"""What checks the workflows."""

from sandbox.parts.packages import conda_part

ACTIONLINT = conda_part("actionlint", "Installing actionlint", 0.3, "actionlint=1.7", "shellcheck")
