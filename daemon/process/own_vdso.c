#include "daemon/process/own_vdso.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "daemon/base/memory.h"

int own_vdso_open(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return -1;

	/* A vDSO ends with its section headers. */
	size_t size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
	scoped_fd fd = memfd_create("unspool-vdso", MFD_CLOEXEC);

	return fd >= 0 && write(fd, header, size) == (ssize_t)size ? take_fd(fd) : -1;
}
