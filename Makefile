PYTHON ?= python3
BIN := .venv/bin
UV := .venv-uv/bin/uv
MISSING_PYTHON := Python $(shell cat .python-version) was not found. Install it with its venv module, put it on PATH, and run make again.
# Not `.`: sqlfmt would follow the example's dbt_packages link round in circles.
SQL := analyses macros models tests $(wildcard examples/*/macros examples/*/models)
ASSETS := 'src/unlinked/dashboard/assets/**/*.{js,css}'
# The tests that take many dbt commands each. `make test` runs all others.
SCENARIOS := $(addprefix python_tests/, engines install lifecycle \
	bi/test_dashboard_layout.py bi/test_demo.py estimates/test_lifecycle.py \
	metrics/test_decision_cases.py metrics/test_properties.py privacy/test_noise.py \
	privacy/test_audit.py privacy/test_crashes.py quality/test_accidents.py quality/test_operations.py \
	retention/test_purge.py retention/test_stores.py surveys/test_batches.py surveys/test_survey_seeds.py \
	$(addprefix rollup/test_, cases.py guards.py inputs.py late_rows.py operations.py schedules.py))

.PHONY: demo dashboard test test-long test-spark bench calibrate audit audit-quick lint format
.PHONY: test-scenarios test-postgres demo-postgres bench-postgres

$(UV):
	@$(PYTHON) -m venv .venv-uv 2>/dev/null || { echo "$(MISSING_PYTHON)" >&2; exit 1; }
	.venv-uv/bin/pip install --quiet --disable-pip-version-check uv

.venv/pyvenv.cfg: .python-version | $(UV)
	@$(UV) venv --quiet --clear .venv 2>/dev/null || { echo "$(MISSING_PYTHON)" >&2; exit 1; }

.venv/.%: pyproject.toml .venv/pyvenv.cfg
	$(UV) pip install --quiet --upgrade --python .venv --editable ".$(if $(filter base,$*),,[$*])"
	touch $@

# An environment of its own, because the tests' copy of DuckDB's extension pins another DuckDB.
.venv-postgres/.installed: pyproject.toml python_tests/postgres/requirements.txt .python-version | $(UV)
	@$(UV) venv --quiet --clear .venv-postgres 2>/dev/null || { echo "$(MISSING_PYTHON)" >&2; exit 1; }
	$(UV) pip install --quiet --python .venv-postgres --editable ".[postgres]" hatchling pandas pytest pytest-xdist \
		--requirements python_tests/postgres/requirements.txt --overrides python_tests/postgres/requirements.txt
	touch $@

# axe-core for the browser tests, and Prettier.
node_modules: package.json
	npm install --no-package-lock --no-audit --no-fund --silent
	touch $@

demo: .venv/.base
	$(BIN)/dbt build
	$(BIN)/dbt run-operation acknowledge_demo_incident
	$(BIN)/dbt run --quiet --select unlinked_readout
	$(BIN)/python -m unlinked.report "$${UNLINKED_DEMO_DATABASE:-demo.duckdb}"

dashboard: demo
	$(BIN)/dbt run-operation export_results --args '{path: exports}'
	$(BIN)/python -m unlinked.dashboard exports --output exports/dashboard.html

test: .venv/.dev node_modules
	$(BIN)/pytest -q -n 2 --dist loadfile $(addprefix --ignore=,$(SCENARIOS))

test-scenarios: .venv/.dev node_modules
	$(BIN)/pytest -q -n 2 --dist loadfile $(SCENARIOS)

test-long: .venv/.dev
	$(BIN)/pytest -q -m long -n 2

test-spark: .venv/.dev .venv/.spark
	$(BIN)/pytest -q -m spark -n 2

test-postgres: .venv-postgres/.installed
	.venv-postgres/bin/pytest -q -n 2 --dist loadfile python_tests/postgres

demo-postgres: .venv-postgres/.installed
	POSTGRES_EXTENSION=$$(find "$(CURDIR)/.venv-postgres" -name postgres_scanner.duckdb_extension) \
		.venv-postgres/bin/python examples/postgres/run.py

bench-postgres: .venv-postgres/.installed
	PYTHONPATH=python_tests .venv-postgres/bin/python -m benchmarks.postgres

bench: .venv/.dev
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.readout
	$(BIN)/python -m benchmarks.surveys
	PYTHONPATH=python_tests $(BIN)/python -m benchmarks.publishing

calibrate: .venv/.dev
	$(BIN)/python -m benchmarks.calibration

audit: .venv/.base
	OMP_NUM_THREADS=1 PYTHONPATH=python_tests $(BIN)/python -m audit

audit-quick: .venv/.base
	OMP_NUM_THREADS=1 PYTHONPATH=python_tests $(BIN)/python -m audit --quick

lint: .venv/.dev node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/sqlfmt --check --quiet $(SQL)
	npx prettier --check --log-level warn $(ASSETS)

format: .venv/.dev node_modules
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .
	$(BIN)/sqlfmt --quiet $(SQL)
	npx prettier --write --log-level warn $(ASSETS)
