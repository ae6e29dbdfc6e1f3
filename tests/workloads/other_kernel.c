/* Preloaded, this makes uname() give the release in $KERNEL_RELEASE. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *name)
{
	int result = (int)syscall(SYS_uname, name);

	snprintf(name->release, sizeof(name->release), "%s", getenv("KERNEL_RELEASE"));
	snprintf(name->version, sizeof(name->version), "#1 SMP");
	return result;
}
