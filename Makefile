# Every developer command. Each does its own set-up, QGIS included, inside $(BUILD).

BUILD ?= .build
QGIS_VERSION ?= 3.44
PYTHON ?= python3
RUN := $(BUILD)/run
READY := $(BUILD)/ready
WINDOWS := $(BUILD)/windows
DEMO_INPUTS = $(if $(PRE),--pre "$(PRE)") $(if $(POST),--post "$(POST)") \
	$(if $(FOOTPRINTS),--footprints "$(FOOTPRINTS)")

.PHONY: help env test test-live test-windows test-windows-quick lint format locks demo zip bench qgis clean

help:  ## List these commands
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/make \1: \2/p' Makefile

env: $(READY)  ## Build the environment; then ".build/run COMMAND" runs anything in it

test: $(READY)  ## Run the tests in two processes; ARGS goes to pytest
	$(RUN) env OMP_WAIT_POLICY=passive KMP_BLOCKTIME=0 pytest -n 2 --dist loadfile $(ARGS)

test-live: $(READY)  ## Ask the real services for imagery and footprints; it needs the internet
	$(RUN) pytest tests/live/check_services.py $(ARGS)

test-windows: $(WINDOWS)/ready  ## Install the engine under Wine, and run its tests there; ARGS goes to pytest
	$(RUN) python -m aftermath.tools.windows $(WINDOWS) $(ARGS)

test-windows-quick: $(WINDOWS)/ready  ## Do the same with only the installer's and the worker's tests
	$(RUN) python -m aftermath.tools.windows $(WINDOWS) --quick

lint: $(READY)  ## Check style, types, import contracts and security
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) env PYTHONPATH= MYPYPATH=$(BUILD)/plugins mypy
	$(RUN) lint-imports --no-cache
	$(RUN) bandit --quiet --recursive plugin.py algorithms bridge engine models spec ui

format: $(READY)  ## Fix what the linter can, and format the code
	$(RUN) ruff check --fix-only .
	$(RUN) ruff format .

locks: $(READY)  ## Renew the installer's lock files, after a change to engine/requirements.txt
	$(RUN) python -m aftermath.tools.locks

demo: $(READY)  ## Assess and map a drawn town, or PRE=... POST=... FOOTPRINTS=..., into demo/
	$(RUN) python -m aftermath.tools.demo demo $(DEMO_INPUTS)

zip:  ## Write the plugin to dist/aftermath-<version>.zip
	$(PYTHON) tools/package.py dist

bench: $(READY)  ## Measure the speed; ARGS goes to the benchmark
	$(RUN) python -m aftermath.benchmarks.speed $(ARGS)

qgis: $(READY)  ## Open QGIS with this checkout as a plugin, in a profile of its own
	$(RUN) env -u QT_QPA_PLATFORM qgis --profiles-path $(BUILD)/qgis $(ARGS)

clean:  ## Remove everything that these commands made
	rm -rf $(BUILD) .qgis-settings demo dist

$(READY): engine/requirements.txt tools/requirements.txt tools/environment.py
	$(PYTHON) -m venv $(BUILD)/bootstrap
	$(BUILD)/bootstrap/bin/python -m pip install --quiet "py-rattler>=0.20,<0.31"
	$(BUILD)/bootstrap/bin/python tools/environment.py $(BUILD) $(QGIS_VERSION)
	$(RUN) python -m pip install --quiet --requirement tools/requirements.txt
	touch $@

$(WINDOWS)/ready: tools/wine.py | $(READY)
	rm -rf $(WINDOWS)
	$(BUILD)/bootstrap/bin/python tools/wine.py $(WINDOWS)
	touch $@
