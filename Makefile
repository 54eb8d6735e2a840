# Each target makes the environment that it needs, in .venv, with the tested versions in constraints.txt.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
CONSTRAINTS := constraints.txt
INSTALLER ?= $(BIN)/python -m pip install -q
# Unlike pip's flags, these variables also pin the build backend with every version of pip and uv.
INSTALL := $(foreach name,PIP PIP_BUILD UV UV_BUILD,$(name)_CONSTRAINT=$(CONSTRAINTS)) $(INSTALLER)

.PHONY: demo test test-all test-newest constraints agents catalogue kills bench lint docs

demo: $(VENV)/.base
	$(BIN)/jumar demo

# All but the slowest tests, so that .ci/run takes under 20 minutes on two cores.
test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --dist worksteal @tests/slow.txt

test-all: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --dist worksteal

# The suite with the newest version of every dependency, in a fresh environment.
test-newest:
	rm -rf .venv-newest
	$(MAKE) test-all VENV=.venv-newest CONSTRAINTS=/dev/null

# Pin the newest versions. A line keeps its marker only where the version depends on Python's.
constraints: $(VENV)/.dev
	$(BIN)/uv pip compile -q pyproject.toml --extra dev --group tools --universal --python-version 3.11 \
		--no-header --no-annotate > $(VENV)/newest.txt
	sed -E "/; python_full_version [^ ]+ [^ ]+$$/! s/ ;.*//" $(VENV)/newest.txt > constraints.txt

# All six agent CLIs against a scripted server. It needs a network namespace: root, or `unshare -rn`.
agents: $(VENV)/.dev
	.ci/tools-agents all
	JUMAR_TEST_ALL_AGENTS=1 $(BIN)/pytest -q tests/agents tests/models/test_codex.py tests/integrations/test_hooks.py

# The fault catalogue under each sandbox, with findings on. One that does not work on this machine is skipped.
catalogue: $(VENV)/.dev
	for sandbox in bubblewrap landlock process; do \
		JUMAR_SANDBOX=$$sandbox JUMAR_FINDINGS_SECONDS=30 $(BIN)/pytest -q -n auto tests/catalogue || exit; \
	done

kills: $(VENV)/.dev
	JUMAR_TEST_KILLS=200 $(BIN)/pytest -q tests/e2e/test_crashes.py

# Every figure that needs no model. DATA is the folder of the public data sets.
bench: $(VENV)/.dev
	$(INSTALL) gepa
	for name in large_repository load attempts_waiting console guest sketch_gate sketch_archive evolve evolve_workers; do $(BIN)/python benchmarks/$$name.py || exit; done
ifdef DATA
	$(BIN)/python benchmarks/domains.py $(DATA)
	$(BIN)/python benchmarks/findings_attempts.py $(DATA)/attempts/attempts.jsonl.gz --out $$(mktemp)
	$(BIN)/python benchmarks/attempts_disagreement.py $(DATA)/attempts/attempts.jsonl.gz --out $$(mktemp)
	$(BIN)/python benchmarks/catsynth/run.py $(DATA)/catsynth
	$(BIN)/python benchmarks/catsynth/study.py $(DATA)/catsynth --seeds 3
endif

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	$(BIN)/python docs/cli_reference.py > docs/cli.md

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	touch $@ $(VENV)/.base
