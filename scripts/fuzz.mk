# Each fuzzer is built twice: by clang with libFuzzer, and like a unit test, to replay its corpus.
FUZZERS := $(basename $(notdir $(wildcard tests/fuzz/*_fuzz.c)))
FUZZ_OBJECTS := $(CHECKED_OBJECTS:$(BUILD)/checked/%=$(BUILD)/fuzz/objects/%)

.PHONY: fuzz fuzzers
test-programs: $(FUZZERS:%=$(BUILD)/tests/fuzz/%)
fuzzers: $(FUZZERS:%=$(BUILD)/fuzz/%)

$(FUZZERS:%=$(BUILD)/tests/fuzz/%): $(BUILD)/checked/tests/fuzz/fuzz.o \
	$(BUILD)/checked/tests/fuzz/replay.o $(BUILD)/checked/libunspool.a

# Instruction decoders compare all the time, and to trace that would take most of a run.
$(BUILD)/fuzz/objects/unwind/code/%.o: UNTRACED := -fno-sanitize-coverage=trace-cmp

$(BUILD)/fuzz/objects/%.o: %.c Makefile | $(GENERATED_FILES)
	@mkdir -p $(@D)
	$(CLANG) $(SOURCE_FLAGS) -w $(SANITIZERS) -fsanitize=fuzzer-no-link $(UNTRACED) -MD -MP -c -o $@ $<

$(BUILD)/fuzz/libunspool.a: $(FUZZ_OBJECTS) $(BUILD)/fuzz/objects/tests/fuzz/fuzz.o
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/fuzz/%_fuzz: $(BUILD)/fuzz/objects/tests/fuzz/%_fuzz.o $(BUILD)/fuzz/libunspool.a
	$(CLANG) $(SANITIZERS) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

fuzz:
	scripts/install-packages build test test-host fuzz
	$(MAKE) -j$$(nproc) all fuzzers
	UNSPOOL_BUILD=$(BUILD) tests/fuzz/run

-include $(shell find $(BUILD)/fuzz/objects -name '*.d' 2>/dev/null)
