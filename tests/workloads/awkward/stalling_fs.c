/*
 * stalling_fs FOLDER MOUNTPOINT REQUEST: serves FOLDER's files through FUSE, in the background. Run
 * it only in a guest, since a process that waits for it cannot even be killed.
 *
 * It answers the processes of its own session. If any other process sends REQUEST (lookup, getattr,
 * open, read, flush, or none), it prints "unanswered REQUEST" and never answers. It answers no read
 * of a file named "void". After a lookup of the name "stop", it reads no further request.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAX_READ (128 << 10)

static const char *const request_names[] = {
	[FUSE_LOOKUP] = "lookup", [FUSE_GETATTR] = "getattr", [FUSE_OPEN] = "open",
	[FUSE_READ] = "read",	  [FUSE_FLUSH] = "flush",
};

/* A file's node id is a descriptor of it. */
static int device, folder, void_node = -1;
static struct {
	struct fuse_in_header header;
	union {
		struct fuse_read_in read;
		char name[FUSE_MIN_READ_BUFFER];
	};
} request;

static void answer(int error, const void *body, size_t size)
{
	struct fuse_out_header header = { sizeof(header) + size, -error, request.header.unique };
	struct iovec parts[] = { { &header, sizeof(header) }, { (void *)body, size } };

	if (writev(device, parts, 2) < 0 && errno != ENOENT)
		err(1, "writev");
}

/* The attributes have no period of validity, so the kernel asks for them every time. */
static struct fuse_attr attributes(int fd)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		err(1, "fstat");
	return (struct fuse_attr){ .ino = status.st_ino,
				   .size = status.st_size,
				   .mode = status.st_mode,
				   .nlink = 1,
				   .uid = status.st_uid,
				   .gid = status.st_gid };
}

static void look_up(const char *name)
{
	int fd = openat(folder, name, O_RDONLY), first = folder + 1;

	if (fd < 0) {
		answer(ENOENT, NULL, 0);
		while (!strcmp(name, "stop"))
			pause();
		return;
	}
	while (attributes(first).ino != attributes(fd).ino)
		first++;
	if (first != fd)
		close(fd);
	if (!strcmp(name, "void"))
		void_node = first;
	answer(0, &(struct fuse_entry_out){ .nodeid = first, .attr = attributes(first) },
	       sizeof(struct fuse_entry_out));
}

static void serve(int node)
{
	static char bytes[MAX_READ];
	ssize_t size;

	switch (request.header.opcode) {
	case FUSE_INIT:
		return answer(0, &(struct fuse_init_out){ FUSE_KERNEL_VERSION, 31, MAX_READ },
			      sizeof(struct fuse_init_out));
	case FUSE_LOOKUP:
		return look_up(request.name);
	case FUSE_GETATTR:
		return answer(0, &(struct fuse_attr_out){ .attr = attributes(node) },
			      sizeof(struct fuse_attr_out));
	case FUSE_STATFS:
		return answer(0, &(struct fuse_statfs_out){ .st.namelen = 255 },
			      sizeof(struct fuse_statfs_out));
	case FUSE_OPEN: /* without FOPEN_KEEP_CACHE, so each reader must ask */
		return answer(0, &(struct fuse_open_out){ 0 }, sizeof(struct fuse_open_out));
	case FUSE_READ:
		size = pread(node, bytes, request.read.size, (off_t)request.read.offset);
		return answer(size < 0 ? errno : 0, bytes, size < 0 ? 0 : size);
	case FUSE_FLUSH:
	case FUSE_RELEASE:
		return answer(0, NULL, 0);
	case FUSE_FORGET:
	case FUSE_BATCH_FORGET:
	case FUSE_INTERRUPT:
		return;
	default:
		return answer(ENOSYS, NULL, 0);
	}
}

int main(int argc, char **argv)
{
	char options[128];

	if (argc != 4)
		errx(2, "give FOLDER, MOUNTPOINT and REQUEST");
	device = open("/dev/fuse", O_RDWR);
	folder = open(argv[1], O_RDONLY);
	snprintf(options, sizeof(options),
		 "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other,max_read=%d", device,
		 MAX_READ);
	if (folder < 0 || mount("stalling", argv[2], "fuse", MS_NOSUID | MS_NODEV, options) < 0)
		err(1, "cannot mount %s on %s", argv[1], argv[2]);
	if (fork())
		return 0;

	while (read(device, &request, sizeof(request)) > 0) {
		uint32_t opcode = request.header.opcode;
		int node =
			request.header.nodeid == FUSE_ROOT_ID ? folder : (int)request.header.nodeid;
		const char *name = opcode <= FUSE_FLUSH ? request_names[opcode] : NULL;
		bool is_other_session = getsid((pid_t)request.header.pid) != getsid(0);

		if ((is_other_session && name && !strcmp(name, argv[3])) ||
		    (opcode == FUSE_READ && node == void_node))
			dprintf(STDOUT_FILENO, "unanswered %s\n", name);
		else
			serve(node);
	}
	err(1, "read");
}
