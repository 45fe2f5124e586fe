# The usual jobs, over Meson. docs/install.md and docs/testing.md describe them.
BUILD ?= build
PREFIX ?= /usr/local
LIBDIR ?= lib
TEST_JOBS ?= 2
GUEST_JOBS ?= 2
CMD ?= $(BUILD)/examples/cache
ARCH ?= $(subst x86_64,amd64,$(subst aarch64,arm64,$(patsubst armv%,armhf,$(shell uname -m))))

NEED := scripts/install-packages.sh
# The distribution's own, where there is one: a version manager's shim would be profiled too.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
RUN_TESTS = $(PYTHON) tests/run.py $(addprefix -k ,$(ONLY))

.PHONY: all run test test-extra sanitized test-sanitize test-guests oracle lint format bench \
	install uninstall dist deb fuzz clean
.NOTPARALLEL:

all: $(BUILD)/build.ninja
	@ninja -C $(BUILD)

$(BUILD)/build.ninja: scripts/packages.txt
	@$(NEED) build
	@scripts/configure.sh $(BUILD)

run: all
	$(BUILD)/hotwait record -- $(CMD)

# Configured again, since cmocka may have come only now.
test:
	@$(NEED) build test
	@scripts/configure.sh $(BUILD)
	@ninja -C $(BUILD) all unit-tests
	@$(RUN_TESTS) --build $(BUILD) --jobs $(TEST_JOBS) unit e2e

test-extra: all
	@$(NEED) test extra 32-bit
	@scripts/node-tools.sh
	@ninja -C $(BUILD) tests/invent
	@$(RUN_TESTS) --build $(BUILD) extra

sanitized:
	@$(NEED) build test
	@scripts/configure.sh $(BUILD)-sanitize -Db_sanitize=address,undefined -Doptimization=1
	@ninja -C $(BUILD)-sanitize all unit-tests

test-sanitize: sanitized
	@$(RUN_TESTS) --build $(BUILD)-sanitize --jobs $(TEST_JOBS) unit e2e

test-guests: all
	@$(NEED) test guests 32-bit dist-amd64 dist-arm64 dist-armhf
	@ninja -C $(BUILD) tests/every_step
	@$(RUN_TESTS) --build $(BUILD) --jobs $(GUEST_JOBS) guests

oracle: all
	@$(NEED) test
	@PYTHONPATH=tests $(PYTHON) -m oracle --hotwait $(BUILD)/hotwait $(if $(SEEDS),--seeds $(SEEDS)) \
		$(if $(METHODS),--methods "$(METHODS)") $(if $(JOBS),--jobs $(JOBS))

FUZZ_SECONDS ?= 60
fuzz: all
	@$(NEED) test fuzz 32-bit
	@scripts/fuzz.sh $(BUILD) $(FUZZ_SECONDS) $(ONLY)

lint:
	@$(NEED) build lint
	@scripts/node-tools.sh
	@scripts/lint.sh

format:
	@$(NEED) lint
	@scripts/lint.sh --format

bench: all
	@$(NEED) bench
	@$(PYTHON) bench/run.py --build $(BUILD) $(if $(QUICK),--quick) $(ONLY)

install uninstall: $(BUILD)/build.ninja
	@DESTDIR="$(abspath $(DESTDIR))" scripts/install.sh $@ $(BUILD) "$(abspath $(PREFIX))" "$(LIBDIR)"

dist:
	@$(NEED) build dist-$(ARCH)
	@scripts/dist.sh $(ARCH)

deb:
	@$(NEED) build deb
	@scripts/deb.sh $(BUILD)-deb

clean:
	rm -rf $(BUILD) build-*/ dist
