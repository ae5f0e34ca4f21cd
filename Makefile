# The front door. Variables reach tfwheel through the environment, so any path works.
PYTHON ?= $(shell command -v python3.11 || command -v python3)
VENV := .venv/bin/python
TFWHEEL := $(VENV) -m tfwheel

OPTIONS := TF KERAS RELEASES CUDA CUDNN PY ENGINE DEVICE DIST CHANNEL INDEX PORT FROM ARCHS BAZEL_ARGS BAZELRC SCRIPT WITH SOURCE
export $(OPTIONS)
export KNOWN_VARIABLES := $(OPTIONS) DRY_RUN JSON PYTHON STOCK
export GIVEN_VARIABLES := $(foreach name,$(.VARIABLES),$(if $(findstring command line,$(origin $(name))),$(name)))
export MAKE_PROCESS := $(shell echo $$PPID)
option = $(if $($(2)),--$(1)="$$$(2)")
BUILD = $(call option,tf,TF) $(call option,keras,KERAS) $(call option,cuda,CUDA) $(call option,cudnn,CUDNN) $(call option,py,PY) $(call option,from,FROM) $(call option,with,WITH) $(call option,dist,DIST)
# Only beside WITH, because many shells have a SOURCE of their own.
CHECKOUT = $(if $(WITH)$(filter SOURCE,$(GIVEN_VARIABLES)),$(call option,source,SOURCE))
WITH_ENGINE = $(call option,engine,ENGINE)
FOR_BAZEL = $(call option,archs,ARCHS) $(call option,bazel-args,BAZEL_ARGS) $(call option,bazelrc,BAZELRC) $(if $(filter-out 0,$(DRY_RUN)),--dry-run)

.PHONY: help wheel wheels verify simulate publish release serve matrix check test test-all long-tests clean bench bench-all bench-kernels bench-gpu lock variables tools dev-tools
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' Makefile
	@echo
	@echo "  Variables: TF=2.19 KERAS=3.10 CUDA=11.8 CUDNN=8.9 PY=3.11 DIST=dist"
	@echo "             ENGINE=auto|docker|host DEVICE=auto|gpu|simulated"
	@echo "             CHANNEL=stable|staging INDEX=folder|s3://bucket/prefix|URL PORT=8080"
	@echo "             FROM=overlay|source ARCHS=sm_70,compute_80 BAZEL_ARGS= BAZELRC= DRY_RUN=1"
	@echo "             WITH=your/patches SOURCE=tensorflow/checkout SCRIPT=train.py STOCK=1"

wheel: tools ## Build the patched wheel into dist/<stack>/
	@$(TFWHEEL) build $(BUILD) $(CHECKOUT) $(WITH_ENGINE) $(FOR_BAZEL)

wheels: tools ## Build every release, going on past a failed one
	@$(TFWHEEL) build --all $(call option,with,WITH) $(call option,dist,DIST) $(WITH_ENGINE)

verify: tools ## Run the regression suite on that wheel, on a real or a simulated GPU
	@$(TFWHEEL) verify $(BUILD) $(WITH_ENGINE) $(call option,device,DEVICE)

simulate: tools ## Run SCRIPT=train.py on the simulated GPU; STOCK=1 for the official wheel
	@$(TFWHEEL) simulate $(BUILD) $(CHECKOUT) $(WITH_ENGINE) $(if $(filter-out 0,$(STOCK)),--stock) -- "$$SCRIPT"

publish: tools ## Publish the verified wheels to INDEX, and write dist/release/
	@$(TFWHEEL) publish $(BUILD) $(call option,channel,CHANNEL) $(call option,index,INDEX)

release: wheel verify publish ## Build, verify and publish

serve: tools ## Serve the index on loopback, behind a password
	@$(TFWHEEL) serve $(call option,dist,DIST) $(call option,index,INDEX) $(call option,port,PORT)

matrix: tools ## Show the releases; JSON=1 RELEASES=all for CI
	@$(TFWHEEL) matrix $(if $(JSON),--json) $(call option,releases,RELEASES) $(call option,with,WITH)

check: dev-tools ## Lint, types and unit tests, in about a minute
	$(VENV) -m ruff check .
	$(VENV) -m ruff format --check .
	$(VENV) -m mypy
	$(VENV) -m pytest -q --numprocesses=2 tests/unit

# By default the files with the fewest tests start last, and the slowest file is one of them.
test: check wheel verify ## Build the wheel and run every test
	$(VENV) -m pytest -q --durations=10 --numprocesses=2 --dist=loadfile --no-loadscope-reorder \
	  tests/pipeline -m "not only_in_test_all"

# Cleaning makes room for the test environments. It declines while another run uses the cache.
test-all: long-tests wheels ## Verify every release: stock fails, ours passes
	-@$(TFWHEEL) clean
	@$(TFWHEEL) verify --all $(call option,dist,DIST) $(WITH_ENGINE) $(call option,device,DEVICE)

# Before the wheels, because 40 GB does not hold them and a rehearsal's CUDA libraries at once.
long-tests: dev-tools
	$(VENV) -m pytest -q tests/pipeline -m only_in_test_all

bench: dev-tools ## Time the build against the bare compile and the wheel tool
	@$(VENV) benchmarks/build_speed.py $(call option,tf,TF) $(call option,cuda,CUDA) $(WITH_ENGINE)
	@$(VENV) benchmarks/publish_speed.py

bench-all: dev-tools ## Time `make wheels` against its bare compiles; measure its disk, and test-all's
	@$(VENV) benchmarks/all_releases.py $(WITH_ENGINE)
	@$(VENV) benchmarks/disk.py make test-all

bench-kernels: dev-tools ## Patch, build and load a sample of 60 kernels, and time their rebuilds
	@$(VENV) benchmarks/kernel_sample.py $(WITH_ENGINE)
	@$(VENV) benchmarks/kernel_rebuild.py $(WITH_ENGINE)

bench-gpu: wheel ## Time a training step on stock and on ours; without a GPU, count its ops
	@$(VENV) benchmarks/gpu_speed.py $(BUILD) $(WITH_ENGINE) $(call option,device,DEVICE)

clean: tools ## Report and free cache space, keeping the downloads
	@$(TFWHEEL) clean

lock: tools ## Rewrite requirements/ from pyproject.toml
	$(VENV) -m uv pip compile -q --no-header --generate-hashes pyproject.toml -o requirements/tools.txt
	$(VENV) -m uv pip compile -q --no-header --generate-hashes pyproject.toml --extra s3 -c requirements/tools.txt -o requirements/s3.txt
	$(VENV) -m uv pip compile -q --no-header --generate-hashes --group dev -c requirements/s3.txt -o requirements/dev.txt

variables:
	@"$(PYTHON)" scripts/check_variables.py

tools: variables
	@"$(PYTHON)" scripts/bootstrap.py tools $(if $(filter s3://%,$(INDEX)),s3)

dev-tools: variables
	@"$(PYTHON)" scripts/bootstrap.py tools s3 dev
