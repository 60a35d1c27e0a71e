PYTHON ?= python$(shell cat .python-version)

.PHONY: demo test lint

demo: .venv/.installed
	.venv/bin/python app.py

test: .venv/.installed-dev
	.venv/bin/python -m pytest

# mypy and import-linter cannot follow model/ and train/ into the gridbox package, so they read a staged copy.
lint: .venv/.installed-dev node_modules/.package-lock.json
	node_modules/.bin/biome ci --error-on-warnings
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -R gridbox benchmarks examples app.py build/typed && cp -R model train build/typed/gridbox
	cd build/typed && ../../.venv/bin/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache .
	cd build/typed && ../../.venv/bin/lint-imports ../../pyproject.toml --no-cache --no-logo

node_modules/.package-lock.json: package.json package-lock.json
	npm ci --no-audit --no-fund

.venv/bin/python:
	$(PYTHON) -m venv .venv

.venv/.installed: requirements.txt pyproject.toml | .venv/bin/python
	.venv/bin/python -m pip install -e .
	touch $@

.venv/.installed-dev: requirements.txt pyproject.toml | .venv/bin/python
	.venv/bin/python -m pip install -e ".[dev]"
	touch $@ .venv/.installed
