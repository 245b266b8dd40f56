PYTHON ?= python3
BIN := .venv/bin
# Taken only from make's command line, and handed over as text.
CONTEXT :=
CHART :=
MODEL_URL :=
RECORD :=
ROWS :=
ROUNDS :=
export CONTEXT CHART MODEL_URL RECORD ROWS ROUNDS

.PHONY: demo down test generated e2e faults drills upgrade bench local-cluster-possible

demo: local-cluster-possible .venv/.demo
	@$(BIN)/python -m sandbox demo

down: .venv/.demo
	@$(BIN)/python -m sandbox down

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --ignore=tests/e2e

generated: .venv/.demo
	$(BIN)/rayserve-infra rules > docs/rules.md
	$(BIN)/rayserve-infra settings > docs/stack-settings.md
	$(BIN)/rayserve-infra schema > stacks/stack.schema.json
	cp components/rayserve_infra/templates/*.yml .github/workflows/

e2e: local-cluster-possible .venv/.dev
	$(BIN)/pytest tests/e2e --exitfirst --verbose --capture=no --durations=0

faults: local-cluster-possible .venv/.dev
	EVERY_FAULT=1 $(BIN)/pytest tests/e2e/test_trial_faults.py --tb=short --verbose --capture=no

drills: local-cluster-possible .venv/.dev
	DRILLS=1 $(BIN)/pytest tests/e2e/test_zero_loss.py --tb=short --verbose --capture=no

upgrade: local-cluster-possible .venv/.dev
	UPGRADE=1 $(BIN)/pytest tests/e2e/test_kuberay_upgrade.py --tb=short --verbose --capture=no

bench: local-cluster-possible .venv/.demo
	@$(BIN)/python -m benchmarks

local-cluster-possible:
	@test -n "$$CONTEXT" || $(PYTHON) -m sandbox.cluster.host

.venv/.demo: pyproject.toml requirements.txt sandbox/requirements.txt
	@echo "==> Installing Python packages into .venv (about 1 min, once)"
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11 ...")'
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet -r sandbox/requirements.txt
	@touch $@

.venv/.dev: .venv/.demo requirements-dev.txt
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	@touch $@
