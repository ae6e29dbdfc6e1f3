# Read after the Makefile. An unspool that takes every vector to have 32 bytes, for the test which
# shows that the length must be read with each sample.
FIXED := $(BUILD)/fixed-vg

$(FIXED)/unspool: $(OBJECTS) $(GENERATED)/sampler.bpf.o
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -DFIXED_VG=4 -c -o $(@D)/sampler.bpf.o bpf/sampler.bpf.c
	$(BPFTOOL) gen skeleton $(@D)/sampler.bpf.o name sampler_bpf > $(@D)/sampler.skel.h
	$(CC) -iquote $(@D) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
		-o $@ daemon/sources/bpf/sampler.c $(filter-out %/sources/bpf/sampler.o,$(OBJECTS)) $(LIBRARIES)
