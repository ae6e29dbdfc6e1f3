#include "daemon/symbols/llvm.h"

#include "daemon/base/dlopen.h"
#include "daemon/base/memory.h"

#define OLDEST_RELEASE 14
#define NEWEST_RELEASE 40
/* The form of the library's name changed in this release. */
#define RENAMED_RELEASE 18

/* These declarations are those of llvm-c/Disassembler.h and llvm-c/Support.h. */
enum {
	OPTION_HEXADECIMAL = 2,
	OPTION_OTHER_SYNTAX = 4
};

void *LLVMCreateDisasmCPUFeatures(const char *triple, const char *cpu, const char *features,
				  void *user_data, int tag_type, void *operand_callback,
				  void *symbol_callback);
int LLVMSetDisasmOptions(void *context, uint64_t options);
size_t LLVMDisasmInstruction(void *context, const uint8_t *bytes, uint64_t size, uint64_t address,
			     char *text, size_t text_size);
void LLVMDisasmDispose(void *context);
void LLVMParseCommandLineOptions(int argc, const char *const *argv, const char *overview);

/* LLVM ignores a feature that it does not know. Release 14 lacks "+all", and needs the list. */
#define ARM64_FEATURES                                                                             \
	"+all,+v9.3a,+sve2,+sve2-aes,+sve2-sha3,+sve2-sm4,+sve2-bitperm,+sme,+sme-f64,+sme-i64,"   \
	"+mte,+crypto,+sha3,+sm4,+fullfp16,+fp16fml,+f32mm,+f64mm,+rand,+tme,+ls64,+mops,+spe"
#define ARM_FEATURES "+v8.6a,+neon,+fp-armv8,+crypto,+crc,+fullfp16,+fp16fml,+dotprod"

static const struct target {
	const char *name, *triple, *cpu, *features;
} targets[SET_COUNT] = {
	[SET_X86_64] = { "X86", "x86_64-linux-gnu", "", "" },
	[SET_I386] = { "X86", "i386-linux-gnu", "", "" },
	[SET_ARM64] = { "AArch64", "aarch64-linux-gnu", "", ARM64_FEATURES },
	[SET_ARM] = { "ARM", "armv8a-linux-gnueabihf", "", ARM_FEATURES },
	[SET_THUMB] = { "ARM", "thumbv8a-linux-gnueabihf", "", ARM_FEATURES },
	[SET_PPC64LE] = { "PowerPC", "powerpc64le-linux-gnu", "pwr10", "" },
};

static char soname[sizeof("libLLVM-NN.so.1")];

#define LLVM(function) LAZY(soname, LLVM##function)

static bool library_load(void)
{
	if (*soname)
		return true;
	for (int release = NEWEST_RELEASE; release >= OLDEST_RELEASE; release--) {
		snprintf(soname, sizeof(soname),
			 release >= RENAMED_RELEASE ? "libLLVM.so.%d.1" : "libLLVM-%d.so.1",
			 release);
		if (!lazy_function_find(soname, "LLVMDisasmInstruction"))
			continue;
		/* Without this option, POWER's registers are bare numbers. */
		LLVM(ParseCommandLineOptions)
		(2, (const char *[]){ "unspool", "-ppc-asm-full-reg-names" }, "");
		return true;
	}
	*soname = '\0';
	return false;
}

void *llvm_open(enum code_set set, bool uses_intel_syntax)
{
	static const char *const parts[] = { "TargetInfo", "TargetMC", "Disassembler" };
	const struct target *target = &targets[set];

	if (!library_load())
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		scoped_free char *name =
			string_format("LLVMInitialize%s%s", target->name, parts[i]);
		void (*initialize)(void) = lazy_function_find(soname, name);

		if (!initialize)
			return NULL;
		initialize();
	}

	void *context = LLVM(CreateDisasmCPUFeatures)(target->triple, target->cpu, target->features,
						      NULL, 0, NULL, NULL);

	/* A change of syntax replaces the printer, so it must come before the other option. */
	if (context && uses_intel_syntax && set <= SET_I386)
		LLVM(SetDisasmOptions)(context, OPTION_OTHER_SYNTAX);
	if (context)
		LLVM(SetDisasmOptions)(context, OPTION_HEXADECIMAL);
	return context;
}

void llvm_close(void *context)
{
	if (context)
		LLVM(DisasmDispose)(context);
}

size_t llvm_decode(void *context, struct span code, char text[LLVM_TEXT_SIZE])
{
	return LLVM(DisasmInstruction)(context, code.data, code.size, code.address, text,
				       LLVM_TEXT_SIZE);
}
