# Each target sets up what it needs in .venv.
.PHONY: demo test lint
# WHEELS=kilted takes Kilted's wheels in place of Jazzy's, into a venv of their own.
WHEELS_SUFFIX := $(addprefix -,$(filter-out jazzy,$(WHEELS)))
VENV := .venv$(WHEELS_SUFFIX)
ifneq ($(filter-out jazzy kilted,$(WHEELS)),)
$(error WHEELS must be jazzy or kilted, not $(WHEELS))
endif

# The user's ROS 2, sourced or not; on a machine with none, rclpy comes from wheels.
ROS_SETUP := $(if $(ROS_DISTRO),,$(lastword $(sort $(wildcard /opt/ros/*/setup.sh))))
ifneq ($(ROS_DISTRO)$(ROS_SETUP),)
PYTHON ?= $(if $(CONDA_PREFIX),python3,/usr/bin/python3)
VENV_OPTIONS := --system-site-packages
ifdef WHEELS
$(error WHEELS is for a machine without ROS, and this one has it)
endif
else
PYTHON ?= python3
ROS_EXTRA := ,ros-wheels$(WHEELS_SUFFIX)
endif
RUN := $(if $(ROS_SETUP),. $(ROS_SETUP) && )PATH="$$(cd $(VENV) && pwd)/bin:$$PATH"
INSTALL := $(VENV)/bin/python -m pip install --disable-pip-version-check
# PyPI's torch for Linux brings several GB of CUDA libraries, which training does not use.
CPU_TORCH := torch==2.13.0+cpu
# By file, because a file's tests share their fixtures.
IN_PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadfile

demo: $(VENV)/.demo
	@if [ -e runs/demo ]; then \
	  n=1; while [ -e runs/demo.$$n ]; do n=$$((n + 1)); done; \
	  mv runs/demo runs/demo.$$n && echo "The earlier runs/demo is now runs/demo.$$n"; \
	fi
	@$(RUN) sim2arm demo --out runs/demo

# First on every core, and then alone what has deadlines. The `background` tests take only the time
# that those leave idle. PYTEST_ARGS may leave any of the three with no test, which is status 5.
test: $(VENV)/.dev
	@log=$$(mktemp); \
	  $(RUN) chrt --idle 0 python -m pytest -m background $(PYTEST_ARGS) > $$log 2>&1 & idle=$$!; \
	  trap 'kill $$idle; rm $$log; exit 130' INT TERM; \
	  $(RUN) python -m pytest -m "not realtime and not background" $(IN_PARALLEL) $(PYTEST_ARGS); \
	  parallel=$$?; \
	  $(RUN) python -m pytest -m realtime $(PYTEST_ARGS); realtime=$$?; \
	  wait $$idle; background=$$?; cat $$log; rm $$log; \
	  case $$parallel,$$realtime,$$background in 5,5,5) exit 1 ;; [05],[05],[05]) ;; *) exit 1 ;; esac

lint: $(VENV)/.dev
	@$(RUN) ruff check .
	@$(RUN) ruff format --check .
	@$(RUN) mypy
	@$(RUN) lint-imports

$(VENV)/.torch:
	[ -x $(VENV)/bin/python ] || $(PYTHON) -m venv $(VENV_OPTIONS) $(VENV)
	$(VENV)/bin/python -c "import torch" 2>/dev/null \
	  || $(INSTALL) --quiet $(CPU_TORCH) 2>/dev/null \
	  || $(INSTALL) --retries 1 --index-url https://download.pytorch.org/whl/cpu torch \
	  || $(INSTALL) torch
	@touch $@

$(VENV)/.demo: setup.py | $(VENV)/.torch
	$(INSTALL) --quiet --editable ".[train$(ROS_EXTRA)]"
	@touch $@

$(VENV)/.dev: setup.py | $(VENV)/.torch
	$(INSTALL) --quiet --editable ".[all,dev$(ROS_EXTRA)]"
	@touch $@ $(VENV)/.demo
