#include "unwind/rule_cache.h"

#include <string.h>

#include "unwind/tables/dwarf/exception.h"

static bool offset_shorten(const struct rule *rule, int32_t *offset)
{
	*offset = rule->kind == RULE_SAME ? SHORT_RULE_UNSAVED : rule->offset;
	return rule->kind == RULE_SAME ||
	       (rule->kind == RULE_AT_CFA && rule->offset != SHORT_RULE_UNSAVED);
}

static struct short_rule row_shorten(const struct row *row, const struct arch *arch)
{
	const struct rule *return_rule = &row->rules[row->return_slot];
	struct short_rule rule = {
		.cfa_offset = row->cfa.offset,
		.inferred = row->inferred,
		.requires_frame_pointer = row->required_frame_pointers,
	};
	bool usual_return = arch_has_link_register(arch)
				    ? row->return_slot == arch->link
				    : row->return_slot == SLOT_PC && return_rule->kind != RULE_SAME;

	if (!usual_return || row->interrupts || row->has_synthetic_return || row->runtime_action ||
	    row->is_shared || row->cfa_is_lower_bound || row->rival_frame_pointers ||
	    row_may_install_handler(arch, row) ||
	    (row->required_frame_pointers & ~SLOT_BIT(arch->fp)) ||
	    row->cfa.kind != RULE_IS_REGISTER ||
	    (row->cfa.slot != arch->sp && row->cfa.slot != arch->fp) ||
	    row->rules[arch->sp].kind != RULE_SAME ||
	    (arch->extra_is_vector_length && row->rules[SLOT_EXTRA].kind != RULE_SAME) ||
	    !offset_shorten(return_rule, &rule.return_offset) ||
	    !offset_shorten(&row->rules[arch->fp], &rule.fp_offset))
		return (struct short_rule){ .kind = SHORT_RULE_NEEDS_ROW };

	rule.kind = row->cfa.slot == arch->sp ? SHORT_RULE_FROM_SP : SHORT_RULE_FROM_FP;
	return rule;
}

/* A key's set becomes one of the four at four times its index, so the move starts from the end. */
static void sets_grow(struct rule_cache *cache)
{
	size_t count = (size_t)1 << (RULE_CACHE_FIRST_BITS + cache->added_bits);

	cache->added_bits += 2;
	for (size_t i = count; i--;) {
		const struct rule_cache_entry old[] = { cache->sets[i][1], cache->sets[i][0] };

		memset(cache->sets[4 * i], 0, 4 * sizeof(cache->sets[0]));
		for (size_t way = 0; way < 2; way++) {
			struct rule_cache_entry *set =
				cache->sets[rule_cache_set_of(cache, old[way].key)];

			if (old[way].key.module_and_mode || old[way].key.pc) {
				set[1] = set[0];
				set[0] = old[way];
			}
		}
	}
}

const struct short_rule *rule_cache_fill(struct rule_cache *cache,
					 const struct code_location *location)
{
	unsigned int bits = RULE_CACHE_FIRST_BITS + cache->added_bits;

	if (bits < RULE_CACHE_SET_BITS && ++cache->fills >> bits)
		sets_grow(cache);

	struct location_key key = location_key(location);
	struct rule_cache_entry *set = cache->sets[rule_cache_set_of(cache, key)];
	struct row row;
	enum unwind_status status = location_find_row(&cache->finder, location, &row);

	cache->slow_lookups++;
	set[1] = set[0];
	set[0].key = key;
	if (status == UNWIND_OK)
		set[0].rule = row_shorten(&row, location->module->arch);
	else
		set[0].rule = (struct short_rule){ .kind = SHORT_RULE_ENDS_WALK, .status = status };
	return &set[0].rule;
}

enum unwind_status rule_cache_row(struct rule_cache *cache, const struct code_location *location,
				  const struct row **row)
{
	struct location_key key = location_key(location);
	struct row_cache_entry *entry = &cache->rows[location_key_hash(key, ROW_CACHE_BITS)];

	cache->slow_lookups++;
	if (!location_key_equal(entry->key, key)) {
		entry->key = key;
		entry->status = location_find_row(&cache->finder, location, &entry->row);
	}
	*row = &entry->row;
	return entry->status;
}
