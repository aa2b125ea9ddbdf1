PYTHON ?= python3.10
PORT ?= 8000
QUEUE_ADAPTER ?= database
# More than there are cores, since many tests mostly wait. Bytecode is cached for what they start.
PYTEST = PYTHONDONTWRITEBYTECODE= .venv/bin/pytest --numprocesses 5
DJANGO_LTS = Django==3.2.13
PYRIGHT = pyright@1.1.256
BENCHMARKS ?= race features flow flow_at_scale claims ceilings steady manners pruning console reactions \
	mail_and_helpers start_up
PACKAGES_FOR_rq = django-rq
PACKAGES_FOR_sidekiq = redis
PACKAGES_FOR_celery = celery redis

.PHONY: demo test test-quick test-lts test-installing lint benchmark soak

demo: .venv-demo/installed-for-$(QUEUE_ADAPTER)
	PYTHONPATH="$(CURDIR)" PORT=$(PORT) .venv-demo/bin/python example_project/manage.py demo

test: .venv/installed
	$(PYTEST) -k "not (sdist or git_url)"

# The wheel, as in `test`, and the two slower ways to install.
test-installing: .venv/installed
	$(PYTEST) tests/packaging

# Only the tests that need no server.
test-quick: .venv/installed
	$(PYTEST) -m "not server"

# On the oldest supported Django, which is put ahead of the pinned one. What is left out is about
# the brokers, crowds of processes, installing or type checkers, and not about Django.
test-lts: .venv/installed .venv/django-lts
	PYTHONPATH="$(CURDIR)/.venv/django-lts" $(PYTEST) --ignore tests/worker/test_on_redis.py \
		--ignore tests/packaging --ignore tests/typing \
		$(foreach name,rq sidekiq rails celery console,--ignore tests/adapters/brokers/test_$(name).py) \
		-k "not (flow and (rq or celery or kill or twenty) or many_kills or hundred_thousand)"

lint: .venv/installed
	.venv/bin/flake8
	.venv/bin/black --check --quiet --diff .
	PYTHONPATH=. .venv/bin/mypy
	PYTHONPATH=. .venv/bin/lint-imports

benchmark: .venv/installed .venv-peers/installed
	set -e; for name in $(BENCHMARKS); do .venv/bin/python -m tests.benchmarks.$$name; done

soak: .venv/installed
	.venv/bin/python -m tests.benchmarks.soak
	.venv/bin/python -m tests.benchmarks.soak --database postgresql --adapter rq --adapter sidekiq

.venv/installed: requirements.lock
	$(PYTHON) -m venv --clear .venv
	.venv/bin/pip install --quiet --requirement requirements.lock
	if command -v npm; then npm install --silent --no-save --prefix .venv $(PYRIGHT); fi
	touch $@

.venv-peers/installed: tests/benchmarks/race/requirements.lock
	$(PYTHON) -m venv --clear .venv-peers
	.venv-peers/bin/pip install --quiet --no-deps --requirement $<
	touch $@

.venv/django-lts: .venv/installed
	.venv/bin/pip install --quiet --no-deps --upgrade --target $@ $(DJANGO_LTS)

.venv-demo/installed-for-%: requirements.lock
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --constraint requirements.lock Django cronsim tqdm \
		prometheus-client $(PACKAGES_FOR_$*)
	touch $@
