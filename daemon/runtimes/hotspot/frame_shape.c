#include "daemon/runtimes/hotspot/frame_shape.h"

#include <stdlib.h>
#include <sys/param.h>

#define MAX_INSTRUCTIONS 48
/* A prologue has built the frame within this many bytes, unless the frame takes several pages. */
#define PROLOGUE_SIZE 32
#define MAX_MOVE (1 << 24)

static struct value loaded(unsigned int base, int32_t offset)
{
	return (struct value){ VALUE_LOADED, base, offset };
}

struct frame_exit exit_by_record(unsigned int base, int32_t offset)
{
	return (struct frame_exit){ value_sum(base, offset + JVM_RECORD_SIZE),
				    loaded(base, offset + JVM_WORD), loaded(base, offset) };
}

struct frame_exit exit_at_entry(const struct arch *arch)
{
	if (arch_has_link_register(arch))
		return (struct frame_exit){ value_sum(arch->sp, 0), value_sum(arch->link, 0),
					    value_sum(arch->fp, 0) };
	return (struct frame_exit){ value_sum(arch->sp, JVM_WORD), loaded(arch->sp, 0),
				    value_sum(arch->fp, 0) };
}

static bool value_apply(struct value value, const struct stack *stack,
			const struct registers *registers, struct registers *caller,
			unsigned int slot)
{
	uint64_t word;

	if ((value.kind != VALUE_SUM && value.kind != VALUE_LOADED) ||
	    !registers_get(registers, value.base, &word))
		return false;
	word += value.offset;
	if (value.kind == VALUE_LOADED && !stack_read(stack, word, JVM_WORD, &word))
		return false;
	registers_set(caller, slot, word);
	return true;
}

/* Compiled code uses the frame pointer as a general register, so its caller may not need it. */
bool frame_exit_apply(const struct frame_exit *way, const struct arch *arch,
		      const struct stack *stack, const struct registers *registers,
		      struct registers *caller)
{
	caller->known = 0;
	value_apply(way->fp, stack, registers, caller, arch->fp);
	return value_apply(way->sp, stack, registers, caller, arch->sp) &&
	       value_apply(way->pc, stack, registers, caller, SLOT_PC);
}

/* A run of instructions that takes no conditional branch. */
struct run {
	struct path path;
	struct instruction last; /* its flow is FLOW_NEXT if the run was cut short */
	int32_t lowest, highest; /* of the stack pointer, from where it was at the start */
	int32_t last_move;	 /* of the stack pointer, by the last instruction that was run */
};

static void run_follow(struct run *run, const struct arch *arch, const struct span *code,
		       uint64_t stop)
{
	struct path *path = &run->path;

	path_init(path, code->address);
	run->lowest = run->highest = run->last_move = 0;
	run->last.flow = FLOW_NEXT;
	for (int i = 0; i < MAX_INSTRUCTIONS && path->address != stop; i++) {
		arch->instructions->decode(code, path->address, &run->last);
		if (run->last.flow == FLOW_STOP && !span_contains(code, path->address, 16))
			break;
		path->address += run->last.size;
		if (run->last.conditional)
			continue;

		/* The effects of a computed jump are those of a return, which it need not be. */
		if (run->last.flow == FLOW_JUMP && span_contains(code, run->last.target, 1))
			path->address = run->last.target;
		else if (run->last.flow != FLOW_NEXT)
			return;

		int32_t before = path->registers[arch->sp].offset;

		path_apply(path, arch, &run->last);

		struct value sp = path->registers[arch->sp];

		if (sp.kind == VALUE_SUM && sp.base == arch->sp && abs(sp.offset / 2) < MAX_MOVE) {
			run->lowest = MIN(run->lowest, sp.offset);
			run->highest = MAX(run->highest, sp.offset);
			run->last_move = (int32_t)((int64_t)sp.offset - before);
		}
	}
	run->last.flow = FLOW_NEXT;
}

static struct frame_exit exit_of_path(const struct arch *arch, const struct path *path)
{
	return (struct frame_exit){ path->registers[arch->sp], path->registers[SLOT_PC],
				    path->registers[arch->fp] };
}

/* The run has reached a return, or a jump that leaves the return to other code. */
static struct frame_exit exit_of_run(const struct arch *arch, struct run *run)
{
	struct instruction leave = { .flow = FLOW_RETURN };

	if (arch_has_link_register(arch)) {
		instruction_add(&leave, EFFECT_SET, SLOT_PC, arch->link, 0);
	} else {
		instruction_add(&leave, EFFECT_LOAD, SLOT_PC, arch->sp, 0);
		instruction_add(&leave, EFFECT_SET, arch->sp, arch->sp, JVM_WORD);
	}
	path_apply(&run->path, arch, &leave);
	return exit_of_path(arch, &run->path);
}

static uint64_t prologue_end(const struct jvm_blob *blob)
{
	return blob->frame_complete >= 0 ? blob->code + blob->frame_complete
					 : blob->verified_entry + PROLOGUE_SIZE;
}

bool is_in_prologue(const struct jvm_blob *blob, uint64_t pc)
{
	return pc < prologue_end(blob) || pc - blob->osr_entry < PROLOGUE_SIZE;
}

/* If the rest of the prologue is to store the register @slot at @offset, it still has its value. */
static struct value saved_or_live(const struct arch *arch, const struct path *path,
				  unsigned int slot, int32_t offset)
{
	const struct value *place = path_find_saved(path, slot);

	return place && value_equal(*place, value_sum(arch->sp, offset)) ? value_sum(slot, 0)
									 : loaded(arch->sp, offset);
}

static struct frame_exit exit_of_prologue(const struct arch *arch, const struct jvm_blob *blob,
					  const struct run *run)
{
	int32_t record = run->lowest + (int32_t)blob->frame_size - JVM_RECORD_SIZE;
	struct frame_exit way = exit_by_record(arch->sp, record);

	way.fp = saved_or_live(arch, &run->path, arch->fp, record);
	if (arch_has_link_register(arch))
		way.pc = saved_or_live(arch, &run->path, arch->link, record + JVM_WORD);
	return way;
}

/* An epilogue may be cut short, or end in a computed jump. What it releases was not pushed. */
static int32_t pushed_before_epilogue(const struct arch *arch, const struct jvm_blob *blob,
				      const struct run *run)
{
	int32_t record = (int32_t)blob->frame_size - JVM_RECORD_SIZE;
	struct value fp = run->path.registers[arch->fp];

	if (fp.kind == VALUE_LOADED && fp.base == arch->sp && fp.offset >= record &&
	    run->highest ==
		    fp.offset + JVM_RECORD_SIZE - (arch_has_link_register(arch) ? 0 : JVM_WORD))
		return fp.offset - record;
	return run->last.flow == FLOW_NEXT && run->last_move == record ? run->highest - record
								       : run->highest;
}

struct frame_shape frame_shape_find(const struct arch *arch, const struct jvm_blob *blob,
				    const struct span *code)
{
	uint64_t pc = code->address;
	bool is_prologue = blob->method && is_in_prologue(blob, pc);
	struct run run;

	if (blob->method && (pc <= blob->verified_entry || !blob->frame_size))
		return (struct frame_shape){ SHAPE_EXACT, .exit = exit_at_entry(arch) };
	run_follow(&run, arch, code,
		   is_prologue && blob->frame_complete >= 0 ? prologue_end(blob) : 0);

	/* A stub may jump to another that shares its frame. */
	bool jumps_away = blob->method && run.last.flow == FLOW_JUMP &&
			  (run.last.target < blob->start || run.last.target >= blob->end);

	if (run.last.flow == FLOW_RETURN || jumps_away)
		return (struct frame_shape){ SHAPE_EXACT, .exit = exit_of_run(arch, &run) };
	/* So few bytes could be the start of an epilogue, or of the rest of the prologue. */
	if (run.last.flow == FLOW_NEXT && code->size < PROLOGUE_SIZE)
		return (struct frame_shape){ SHAPE_UNKNOWN };
	if (is_prologue)
		return (struct frame_shape){ SHAPE_EXACT,
					     .exit = exit_of_prologue(arch, blob, &run) };

	struct value fp = run.path.registers[arch->fp];

	if (blob->method)
		run.highest = pushed_before_epilogue(arch, blob, &run);

	struct value pc_after = arch_has_link_register(arch)
					? run.path.registers[arch->link]
					: loaded(arch->sp, run.highest - JVM_WORD);

	return (struct frame_shape){ SHAPE_WHOLE,
				     run.highest,
				     run.last.flow == FLOW_COMPUTED,
				     { value_sum(arch->sp, run.highest), pc_after, fp } };
}

bool interpreter_exit_find(const struct arch *arch, const struct span *code, struct frame_exit *way)
{
	struct run run;

	run_follow(&run, arch, code, 0);
	*way = exit_of_path(arch, &run.path);
	if (run.last.flow == FLOW_RETURN)
		*way = exit_of_run(arch, &run);
	else if (run.last.flow == FLOW_COMPUTED && run.last.jump_register)
		way->pc = run.path.registers[__builtin_ctz(run.last.jump_register)];
	else
		return false;
	return true;
}
