#include "unwind/code/path.h"

static const struct value unknown = { VALUE_UNKNOWN, SLOT_NONE, 0 };

void path_init(struct path *path, uint64_t address)
{
	*path = (struct path){ .address = address, .frame_register = SLOT_NONE };
	for (unsigned int slot = 0; slot < SLOT_COUNT; slot++)
		path->registers[slot] = value_sum(slot, 0);
}

void path_forget(struct path *path, unsigned int slot)
{
	if (slot < SLOT_COUNT)
		path->registers[slot] = unknown;
}

static struct value register_value(const struct path *path, unsigned int slot)
{
	return slot < SLOT_COUNT ? path->registers[slot] : unknown;
}

static struct value value_add(struct value value, int64_t offset)
{
	if (offset && (value.kind != VALUE_SUM ||
		       __builtin_add_overflow(value.offset, offset, &value.offset)))
		return unknown;
	return value;
}

static size_t store_find(const struct path *path, struct value address)
{
	size_t i = 0;

	while (i < path->store_count && !value_equal(path->stores[i].address, address))
		i++;
	return i;
}

static bool is_frame_base(const struct path *path, const struct arch *arch, unsigned int slot)
{
	return slot == arch->sp || slot == arch->fp || slot == arch->other_fp ||
	       slot == path->frame_register;
}

static bool is_stack_address(const struct path *path, const struct arch *arch, struct value address)
{
	struct value sp = path->registers[arch->sp];
	/* Arm's epilogues may compute the stack pointer in any register. */
	bool sets_sp = arch_has_link_register(arch) && sp.kind == VALUE_SUM &&
		       sp.base != SLOT_NONE && address.base == sp.base;

	return address.kind == VALUE_SUM && address.base != SLOT_NONE &&
	       (is_frame_base(path, arch, address.base) || sets_sp);
}

static void store(struct path *path, const struct arch *arch, struct value address,
		  struct value value)
{
	size_t i = store_find(path, address);

	path->stored_elsewhere |= !is_stack_address(path, arch, address);
	/*
	 * Unknown values are not recorded at new addresses, because spills would fill the table.
	 * That is safe, as no function overwrites the registers that it has saved.
	 */
	if (!is_stack_address(path, arch, address) || i == PATH_MAX_STORES ||
	    (i == path->store_count && value.kind == VALUE_UNKNOWN))
		return;
	path->store_count += i == path->store_count;
	path->stores[i] = (struct stored_word){ address, value };
}

static struct value load(const struct path *path, const struct arch *arch, struct value address)
{
	size_t i = store_find(path, address);

	if (i < path->store_count)
		return path->stores[i].value;
	/* Below the initial stack pointer, only the red zone can hold the function's data. */
	if (!is_stack_address(path, arch, address) ||
	    (address.base == arch->sp && address.offset < -arch->red_zone_size))
		return unknown;
	/*
	 * A register that became the stack pointer on this path may point to memory that an
	 * untracked store has written. libgcc for 32-bit Arm enters an exception handler in this
	 * way.
	 */
	if (path->stored_elsewhere && !is_frame_base(path, arch, address.base))
		return unknown;
	address.kind = VALUE_LOADED;
	return address;
}

static struct value effect_result(const struct path *path, const struct arch *arch,
				  const struct effect *effect)
{
	struct value base = register_value(path, effect->base),
		     index = register_value(path, effect->index);

	switch (effect->kind) {
	case EFFECT_SET:
		return effect->base == SLOT_NONE ? value_sum(SLOT_NONE, effect->offset)
						 : value_add(base, effect->offset);
	case EFFECT_ADD:
		if (index.kind != VALUE_SUM || index.base != SLOT_NONE)
			return unknown;
		return value_add(base, (int64_t)effect->offset * index.offset);
	case EFFECT_LOAD:
		return load(path, arch, value_add(base, effect->offset));
	default:
		return unknown;
	}
}

/* Corrects a return that comes straight after a push, which V8 has two uses for. */
static void return_to_pushed(struct path *path, const struct arch *arch, struct value old_sp)
{
	struct value *sp = &path->registers[arch->sp], *pc = &path->registers[SLOT_PC];

	/* V8 pops the return address, drops its arguments, and pushes the address back. */
	if (old_sp.kind == VALUE_UNKNOWN) {
		*pc = path->just_pushed;
		return;
	}
	/* V8 also jumps by pushing a target. After an epilogue, that is a tail call. */
	if (path->just_pushed.kind == VALUE_UNKNOWN) {
		*pc = path->registers[arch->fp].kind == VALUE_LOADED ? load(path, arch, *sp)
								     : unknown;
		*sp = value_add(*sp, arch->word_size);
	}
}

void path_apply(struct path *path, const struct arch *arch, const struct instruction *instruction)
{
	struct value old_sp = path->registers[arch->sp];

	for (size_t i = 0; i < instruction->effect_count; i++) {
		const struct effect *effect = &instruction->effects[i];

		if (effect->kind == EFFECT_STORE)
			store(path, arch,
			      value_add(register_value(path, effect->base), effect->offset),
			      register_value(path, effect->slot));
		else if (effect->slot < SLOT_COUNT)
			path->registers[effect->slot] = effect_result(path, arch, effect);
	}

	if (path->has_just_pushed && instruction->flow == FLOW_RETURN &&
	    !arch_has_link_register(arch))
		return_to_pushed(path, arch, old_sp);
	path->has_just_pushed = instruction->effect_count == 2 &&
				instruction->effects[0].kind == EFFECT_STORE &&
				instruction->effects[0].base == arch->sp &&
				instruction->effects[0].offset == -arch->word_size;
	if (path->has_just_pushed)
		path->just_pushed = register_value(path, instruction->effects[0].slot);

	struct value sp = path->registers[arch->sp];

	if (!value_equal(sp, old_sp))
		path->releasing = sp.base != old_sp.base || sp.offset > old_sp.offset;
}

void path_call(struct path *path, const struct arch *arch, int32_t callee)
{
	path->crossed_call = true;
	path->releasing = false;
	for (unsigned int slot = 0; slot < SLOT_COUNT; slot++) {
		if (arch->call_clobbered & SLOT_BIT(slot))
			path->registers[slot] = unknown;
	}

	struct value sp = path->registers[arch->sp];
	size_t i = store_find(path, sp);

	/*
	 * If a register was saved in that word, keep that knowledge. Such a word cannot be taken
	 * for a return address either.
	 */
	if (!arch_has_link_register(arch) &&
	    (i == path->store_count || path->stores[i].value.kind != VALUE_SUM))
		store(path, arch, sp, (struct value){ VALUE_UNDER_CALL, SLOT_NONE, callee });
}

const struct value *path_find_saved(const struct path *path, unsigned int slot)
{
	for (size_t i = 0; i < path->store_count; i++) {
		if (value_equal(path->stores[i].value, value_sum(slot, 0)))
			return &path->stores[i].address;
	}
	return NULL;
}
