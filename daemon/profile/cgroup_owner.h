/* What a cgroup's path tells of who runs in it. Each returns a string to be freed, or NULL. */
#pragma once

/* The unit of the system's manager, as the journal's _SYSTEMD_UNIT has it. */
char *cgroup_unit(const char *path);

/* The innermost container, as Docker, containerd, CRI-O and Podman name their groups. */
char *cgroup_container_id(const char *path);
