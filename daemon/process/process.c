#include "daemon/process/process.h"

struct process_attachment *process_attachment_ref(struct process_attachment *attachment)
{
	if (attachment)
		attachment->references++;
	return attachment;
}

void process_attachment_unref(struct process_attachment *attachment)
{
	if (attachment && !--attachment->references)
		attachment->free(attachment);
}

void process_forget_mappings(struct process *process, uint64_t time)
{
	address_space_release(take(process->space));
	image_unref(take(process->anonymous));
	process_attachment_unref(take(process->runtime));
	process->runs_generated_code = false;
	process->known_since = process->read_until = time;
	process->generation++;
}

struct image *process_anonymous(struct process *process)
{
	if (!process->anonymous)
		process->anonymous = image_new(IMAGE_ANONYMOUS, ANONYMOUS_IMAGE_NAME);
	return process->anonymous;
}
