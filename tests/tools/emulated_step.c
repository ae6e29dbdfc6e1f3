/*
 * emulated_step [--from-entry] [--interrupt N] [--limit N] [--repeat N] [--streaming BYTES]
 *               ROOT PROGRAM [ARGUMENT]...
 *
 * single_step for a program of another architecture, whose libraries are under ROOT: the options,
 * the report and the exit status are the same. It runs under qemu-user, and is stepped through the
 * emulator's GDB stub.
 *
 * With --repeat, a function that has returned N times is no longer stepped through: it must go on
 * returning. --streaming sets the vector length of SME's streaming mode, and tells the unwinder
 * that the thread uses SME. As in a real sample, it is not told which mode the thread is in.
 *
 * Only the first thread is followed. Signal frames are the emulator's: like Linux's on both Arm
 * architectures, but not on POWER.
 */
#include <elf.h>
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "tests/support/emulated_maps.h"
#include "tests/support/gdb_remote.h"
#include "tests/support/stepper.h"

/* GDB's own numbers */
#define GDB_SIGTRAP 5
#define GDB_SIGURG 16
#define CPSR_THUMB_SHIFT 5
#define PPC_READ_PC 0x429f0005 /* bcl 20,31,.+4 */
#define THUMB_SVC 0xdf00
#define SIG_LAST_SPECIAL 1 /* SIG_DFL and SIG_IGN are no addresses */

static const struct machine {
	const struct arch *arch;
	const char *emulator, *cpu;
	uint64_t base; /* where the emulator is told to put address 0 */
	/* Offsets in the reply to `g`, which starts with the general registers; 0 for none. */
	size_t pc_offset, extra_offset, cpsr_offset;
	uint32_t system_call;
	unsigned int number_slot, first_argument_slot, sigaction_number;
} machines[] = {
	{ &arch_arm64, "qemu-aarch64", "max,pauth-impdef=on,sve-default-vector-length=48", 0,
	  32 * 8UL, 0, 0, 0xd4000001, 8, 0, 134 },
	{ &arch_arm, "qemu-arm", "max", UINT64_C(1) << 40, 15 * 4UL, 0, 16 * 4UL, 0xef000000, 7, 0,
	  174 },
	/* Then pc, msr, the four bytes of cr, and lr. */
	{ &arch_ppc64le, "qemu-ppc64le", "power9", 0, 32 * 8UL, 34 * 8 + 4, 0, 0x44000002, 0, 3,
	  173 },
};

#define VECTOR_GRANULES (48 / 8)

struct emulation {
	const struct machine *machine;
	struct gdb_remote remote;
	struct stepper stepper;
	struct emulated_maps maps;
	struct stepped_thread thread;
	struct registers registers;
	address_list handlers;
	address_list callees;  /* of the shadow stack's frames */
	address_list returned; /* a function's address, once for each time that it has returned */
	int signal;	       /* the signal that stopped the program, by GDB's number, or 0 */
	bool ended;
};

static uint64_t word_read(const struct emulation *e, uint64_t address, size_t size)
{
	uint64_t word = 0;

	target_read(e->stepper.target.pid, e->machine->base + address, &word, size);
	return word;
}

static void registers_read(struct emulation *e)
{
	const struct machine *machine = e->machine;
	const struct arch *arch = machine->arch;
	const char *reply = gdb_ask(&e->remote, "g");
	size_t word = arch->word_size;
	uint64_t pc = gdb_number(reply, machine->pc_offset, word);

	for (unsigned int slot = 0; slot < arch->general_count; slot++)
		registers_set(&e->registers, slot, gdb_number(reply, slot * word, word));
	if (machine->cpsr_offset)
		pc |= gdb_number(reply, machine->cpsr_offset, word) >> CPSR_THUMB_SHIFT & 1;
	registers_set(&e->registers, SLOT_PC, pc);
	if (machine->extra_offset)
		registers_set(&e->registers, SLOT_EXTRA,
			      gdb_number(reply, machine->extra_offset, word));
	if (arch->extra_is_vector_length)
		registers_set(&e->registers, SLOT_EXTRA, VECTOR_GRANULES);
}

static void stop_read(struct emulation *e, const char *reply)
{
	int number = (int)gdb_number(reply + 1, 0, 1);

	e->ended = reply[0] == 'W' && !number;
	if (e->ended)
		return;
	if (reply[0] != 'T' && reply[0] != 'S')
		errx(2, "the program ended with %s", reply);
	e->signal = number == GDB_SIGTRAP ? 0 : number;
	registers_read(e);
}

/* Delivers @signal, unless it is 0, and runs to the first of @places. */
static void run_to(struct emulation *e, int signal, const uint64_t *places, size_t count)
{
	uint64_t mask = ~(uint64_t)e->machine->arch->mode_bits;

	for (size_t i = 0; i < count; i++)
		gdb_ask(&e->remote, "Z0,%" PRIx64 ",4", places[i] & mask);
	stop_read(e, signal ? gdb_ask(&e->remote, "C%02x", signal) : gdb_ask(&e->remote, "c"));
	for (size_t i = 0; i < count && !e->ended; i++)
		gdb_ask(&e->remote, "z0,%" PRIx64 ",4", places[i] & mask);
}

static void observe(struct emulation *e, enum instruction_kind ran, bool entered_handler)
{
	if (e->ended)
		return;
	emulated_pc_note(&e->maps, e->registers.value[SLOT_PC]);
	stepper_observe(&e->stepper, &e->thread, e->machine->arch, &e->registers, ran,
			entered_handler);
}

/* A step would run the handler's first instruction too, so this goes by breakpoints. */
static void signal_deliver(struct emulation *e, int signal)
{
	uint64_t pc = e->registers.value[SLOT_PC];

	array_append(&e->handlers, pc);
	run_to(e, signal, e->handlers.items, e->handlers.count);
	e->handlers.count--;
	if (e->registers.value[SLOT_PC] != pc) {
		emulated_page_add(&e->maps, e->registers.value[e->machine->arch->link]);
		observe(e, INSTRUCTION_PLAIN, true);
	}
}

static void handler_note(struct emulation *e, uint64_t action)
{
	uint64_t handler = action ? word_read(e, action, e->machine->arch->word_size) : 0;

	array_for_each(known, &e->handlers) {
		if (*known == handler)
			return;
	}
	if (handler > SIG_LAST_SPECIAL)
		array_append(&e->handlers, handler);
}

/*
 * A step would also run the instruction after the system call, so this uses breakpoints. sigreturn
 * resumes at the top of the shadow stack.
 */
static void system_call_run(struct emulation *e, uint64_t next)
{
	const struct machine *machine = e->machine;
	const struct shadow *shadow = &e->thread.shadow;
	uint64_t places[] = { next, shadow->frames.count
					    ? shadow->frames.items[shadow->frames.count - 1].pc
					    : next };

	if (e->registers.value[machine->number_slot] == machine->sigaction_number)
		handler_note(e, e->registers.value[machine->first_argument_slot + 1]);
	run_to(e, 0, places, ARRAY_SIZE(places));
	observe(e, INSTRUCTION_SYSCALL, false);
}

static bool is_direct_branch(const struct arch *arch, bool is_thumb, uint32_t code)
{
	if (arch == &arch_ppc64le)
		return code >> 26 == 16 || code >> 26 == 18;
	if (arch == &arch_arm64)
		return bits(code, 30, 26) == 5 || bits(code, 30, 26) == 13 || code >> 24 == 0x54;
	if (!is_thumb)
		return bits(code, 27, 25) == 5;
	return code >> 12 == 0xd || code >> 11 == 0x1c || code >> 11 == 0x1e ||
	       (code & 0xf500) == 0xb100;
}

/* Recognises an exclusive load, or with @stores an exclusive store, in 64-bit code. */
static bool is_exclusive(const struct arch *arch, uint32_t code, bool stores)
{
	if (arch == &arch_arm64)
		return (code & 0x3fc00000) == (stores ? 0x08000000 : 0x08400000);
	return arch == &arch_ppc64le &&
	       (stores ? (code & 0xfc00013f) == 0x7c00012d || (code & 0xfc00073f) == 0x7c00052d
		       : (code & 0xfc00073e) == 0x7c000028);
}

/* A stop between an exclusive load and its store would make the store fail, for ever. */
static void exclusive_run(struct emulation *e, uint64_t pc)
{
	const struct arch *arch = e->machine->arch;
	scoped_free address_list exits = { 0 };

	for (uint32_t code = 0; !is_exclusive(arch, code, true); pc += 4) {
		code = word_read(e, pc, 4);
		if (is_direct_branch(arch, false, code))
			array_append(&exits,
				     pc + 4 * (arch == &arch_arm64 ? sign_extend(code >> 5, 19)
								   : sign_extend(code >> 2, 14)));
	}
	array_append(&exits, pc);
	run_to(e, 0, exits.items, exits.count);
	observe(e, INSTRUCTION_PLAIN, false);
}

static void call_observe(struct emulation *e, uint64_t next)
{
	uint64_t callee = e->registers.value[SLOT_PC], returns = 0;

	observe(e, INSTRUCTION_CALL, false);
	if (!e->stepper.repeat)
		return;
	while (e->callees.count < e->thread.shadow.frames.count)
		array_append(&e->callees, 0);
	e->callees.items[e->thread.shadow.frames.count - 1] = callee;
	array_for_each(function, &e->returned) {
		returns += *function == callee;
	}
	if (returns >= e->stepper.repeat) {
		run_to(e, 0, &next, 1);
		observe(e, INSTRUCTION_BRANCH, false);
	}
}

static void branch_observe(struct emulation *e)
{
	const struct shadow *shadow = &e->thread.shadow;
	size_t top = shadow->frames.count - 1;
	uint64_t pc = e->registers.value[SLOT_PC] & ~(uint64_t)e->machine->arch->mode_bits;

	if (top < e->callees.count && shadow->frames.items[top].pc == pc)
		array_append(&e->returned, e->callees.items[top]);
	observe(e, INSTRUCTION_BRANCH, false);
}

/*
 * Calls are recognised by their effects, so that the true stack does not depend on any decoder
 * under test.
 */
static void instruction_run(struct emulation *e)
{
	const struct arch *arch = e->machine->arch;
	uint64_t pc = e->registers.value[SLOT_PC];
	bool is_thumb = pc & arch->mode_bits;
	uint32_t code = word_read(e, pc - is_thumb, is_thumb ? 2 : 4);
	uint64_t next = pc + (is_thumb && code < 0xe800 ? 2 : 4);

	if (code == (is_thumb ? THUMB_SVC : e->machine->system_call)) {
		system_call_run(e, next);
		return;
	}
	if (is_exclusive(arch, code, false)) {
		exclusive_run(e, pc);
		return;
	}
	if (stepper_wants_interrupt(&e->stepper)) {
		signal_deliver(e, GDB_SIGURG);
		if (e->registers.value[SLOT_PC] != pc)
			return;
	}

	bool was_linked = e->registers.value[arch->link] == next;

	stop_read(e, gdb_ask(&e->remote, "s"));

	bool went_on = e->registers.value[SLOT_PC] == next;

	/* The callee may be the very next function. */
	if (e->registers.value[arch->link] == next &&
	    !(went_on && (was_linked || code == PPC_READ_PC)))
		call_observe(e, next);
	else if (went_on || is_direct_branch(arch, is_thumb, code))
		observe(e, INSTRUCTION_PLAIN, false);
	else
		branch_observe(e);
}

/* The auxiliary vector follows the arguments and the environment. */
static uint64_t entry_find(const struct emulation *e, uint64_t origin)
{
	size_t word = e->machine->arch->word_size;
	uint64_t at = origin + (word_read(e, origin, word) + 2) * word;

	while (word_read(e, at, word))
		at += word;
	for (at += word; word_read(e, at, word) != AT_ENTRY;)
		at += 2 * word;
	return word_read(e, at + word, word);
}

static const struct machine *machine_of(const char *program)
{
	struct image *image = image_from_file(program);
	const struct arch *arch = image && image_load(image) ? image->module.arch : NULL;

	image_unref(image);
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
		if (machines[i].arch == arch)
			return &machines[i];
	}
	errx(2, "no emulator runs %s", program);
}

/* @command[-1] is overwritten. Returns the emulator's pid. */
static pid_t emulator_start(struct emulation *e, const char *root, char **command)
{
	char folder[] = "/tmp/unspool-step-XXXXXX";

	if (!mkdtemp(folder))
		err(2, "%s", folder);

	scoped_free char *socket = string_format("%s/gdb", folder);
	pid_t pid = fork();

	if (pid < 0)
		err(2, "fork");
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
		dup2(STDERR_FILENO, STDOUT_FILENO);
		setenv("QEMU_GDB", socket, 1);
		setenv("QEMU_LD_PREFIX", root, 1);
		setenv("QEMU_CPU",
		       e->stepper.streaming_length
			       ? string_format("%s,sme-default-vector-length=%" PRIu64,
					       e->machine->cpu, e->stepper.streaming_length)
			       : e->machine->cpu,
		       1);
		if (e->machine->base)
			setenv("QEMU_GUEST_BASE", string_format("%#" PRIx64, e->machine->base), 1);
		command[-1] = (char *)e->machine->emulator;
		execvp(command[-1], command - 1);
		warn("%s", command[-1]);
		_exit(2);
	}
	gdb_connect(&e->remote, socket, pid);
	/* Only a client that has asked for this gets the registers in that layout. */
	gdb_ask(&e->remote, "qXfer:features:read:target.xml:0,1");
	unlink(socket);
	rmdir(folder);
	return pid;
}

int main(int argc, char **argv)
{
	static struct emulation e;
	struct stepper *stepper = &e.stepper;
	char **arguments = stepper_init(
		stepper, argc, argv, "[--repeat N] [--streaming BYTES] ROOT PROGRAM [ARGUMENT]...");

	e.machine = machine_of(arguments[1] ?: "nothing");

	pid_t pid = emulator_start(&e, arguments[0], arguments + 1);

	registers_read(&e);
	e.thread.tid = pid;
	e.maps = (struct emulated_maps){ .target = &stepper->target, .arch = e.machine->arch };
	stepper->target = (struct target){
		.pid = pid,
		.origin = e.registers.value[e.machine->arch->sp],
		.base = e.machine->base,
		.unwinder = allocated(unwinder_new(NULL)),
		.find_region = emulated_find_region,
		.is_code = emulated_is_code,
		.regions = &e.maps,
		.streaming_granules = stepper->streaming_length / 8,
	};
	if (stepper->from_entry)
		run_to(&e, 0, (uint64_t[]){ entry_find(&e, stepper->target.origin) }, 1);
	observe(&e, INSTRUCTION_PLAIN, false);
	while (!e.ended && stepper->verdicts.instructions < stepper->limit) {
		if (e.signal)
			signal_deliver(&e, e.signal);
		else
			instruction_run(&e);
	}

	uint64_t wrong = verdicts_finish(&stepper->verdicts);

	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	emulated_maps_deinit(&e.maps);
	target_deinit(&stepper->target);
	return wrong != 0;
}
