PYTHON ?= python3

.PHONY: demo test frameworks lint outputs docs package oldest newest newest-quick windows bench

demo: .venv-examples/installed
	.venv-examples/bin/python examples/demo.py

# The tests start hundreds of processes, each of which would compile the source if Python is set to
# write no bytecode.
test: .venv-test/installed
	.venv-test/bin/python -m compileall -q src
	.venv-test/bin/python -m pytest -q -n 2

frameworks: .venv-frameworks/installed
	.venv-frameworks/bin/python -m pytest -q -n 2 tests/integrations

lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports

outputs: .venv-test/installed
	.venv-test/bin/python tests/support/pages.py $(ARGS)

docs: .venv-test/installed
	.venv-test/bin/python -m pytest -q -n 2 tests/support/manual_check.py
	.venv-test/bin/mkdocs build --strict

package:
	PYTHON=$(PYTHON) .ci/package

# The lowest MLflow cannot import a later SQLAlchemy, and does not say so.
oldest:
	$(PYTHON) -m venv --clear .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet --editable ".[test]" "sqlalchemy<2.1" \
		$$(sed -n '/^dependencies/,/^examples/s/.*"\([^"]*\)>=\(.*\)".*/\1==\2/p' pyproject.toml)
	.venv-oldest/bin/python -m pytest -q -n 2

newest: .venv-tools/installed
	.ci/newest $(ARGS)

# These tests meet the most of the other libraries.
newest-quick: .venv-tools/installed
	.ci/newest tests/estimator tests/models tests/function tests/promises/test_library_changes.py \
		tests/levels/test_curves.py tests/store/test_migration.py tests/report/test_report.py

windows: .venv-tools/installed
	.ci/windows $(ARGS)

bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks $(ARGS)

.venv-tools/installed:
	$(PYTHON) -m venv .venv-tools
	.venv-tools/bin/python -m pip install --quiet uv
	touch $@

# One environment for each extra in pyproject.toml.
.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --editable ".[$*]"
	touch $@
