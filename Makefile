# Each target does all its own set-up. The first run downloads; later runs use the caches.

UV := $(shell command -v uv || echo .bootstrap/bin/uv)
# Many tests mostly wait for servers, so two files run at once.
PARALLEL ?= -n 2 --dist loadfile

.PHONY: install demo test quick check chaos bundle

install: .venv/.installed

demo: install
	@exec .venv/bin/memesift demo

test: install
	.venv/bin/python -m tests.prepare
	.venv/bin/pytest $(PARALLEL)

quick: install
	.venv/bin/pytest $(PARALLEL) -m 'not slow'

check: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

SEEDS ?= 1
chaos: install
	.venv/bin/python -m tests.prepare
	.venv/bin/python -m tests.chaos $(SEEDS)

DATA ?= ../shared/data
bundle: install
	.venv/bin/memesift train --data $(DATA) --out model_store/memesift_models/default_bundle

.venv/.installed: pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --all-extras --compile-bytecode
	touch $@

.bootstrap/bin/uv:
	python3 -m pip install --target .bootstrap uv || \
	{ curl -fL https://astral.sh/uv/install.sh || wget -O- https://astral.sh/uv/install.sh; } | \
	UV_UNMANAGED_INSTALL=.bootstrap/bin sh
	@test -x $@ || { echo "Could not get uv. Install pip, curl or wget first." >&2; exit 1; }
