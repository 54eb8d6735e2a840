# Each target makes the environment that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/python -m pip install -q

.PHONY: demo test agents catalogue kills bench lint docs

demo: .venv/.base
	$(BIN)/jumar demo

test: .venv/.dev
	$(BIN)/pytest -q -n auto --dist worksteal

# All six agent CLIs against a scripted server. It needs a network namespace: root, or `unshare -rn`.
agents: .venv/.dev
	.ci/tools-agents all
	JUMAR_TEST_ALL_AGENTS=1 $(BIN)/pytest -q tests/agents tests/models/test_codex.py tests/integrations/test_hooks.py

# The fault catalogue under each sandbox. One that does not work on this machine is skipped.
catalogue: .venv/.dev
	for sandbox in bubblewrap landlock process; do \
		JUMAR_SANDBOX=$$sandbox $(BIN)/pytest -q -n auto tests/catalogue || exit; \
	done

kills: .venv/.dev
	JUMAR_TEST_KILLS=200 $(BIN)/pytest -q tests/e2e/test_crashes.py

# Every figure that needs no model. DATA is the folder of the public data sets.
bench: .venv/.dev
	$(INSTALL) gepa
	for name in large_repository console guest sketch_gate evolve; do $(BIN)/python benchmarks/$$name.py || exit; done
ifdef DATA
	$(BIN)/python benchmarks/domains.py $(DATA)
	$(BIN)/python benchmarks/catsynth/run.py $(DATA)/catsynth
	$(BIN)/python benchmarks/catsynth/study.py $(DATA)/catsynth --seeds 3
endif

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/python -m jumar.cli.reference > docs/cli.md

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(INSTALL) -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	touch $@ .venv/.base
