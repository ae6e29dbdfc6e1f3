#!/bin/sh
# acts.sh ACT [ARGUMENT]...: what a user does, in a folder of their own. For a guest only.
# The other files of test_awkward_user.py's kit are on the PATH.
set -eu
kit=${0%/*}
work=0.1

shrinking() {
	cp "$kit/tables.so" .
	awkward $work shrinking ./tables.so
}

tables() {
	awkward $work through "$kit/tables.so" "$@"
}

forged_build_ids() {
	cp "$kit/like_chain" "$kit/like_libc" .
	./like_chain $work
	./like_libc $work
}

replaced_by_fifo() {
	cp "$kit/chain" .
	./chain $work
	rm chain
	mkfifo chain
}

fifos_for_names() {
	cp "$kit/linked" .
	mkfifo linked.debug
	./linked $work
	# shellcheck disable=SC2016 # The workload's shell expands it.
	AT_EXIT='mkfifo /tmp/perf-$2.map; sleep 1' jit $work
}

# Runs programs and a library from the folder $1. They may block on pages that the profiler asked
# for first, so nothing waits for them.
run_from() {
	"$1/linked" $work &
	awkward $work through "$1/alpha.so" enter &
	sleep 1
}

# $1 is root's mount.
on_fuse() {
	run_from "$1"
}

# The file system answers until the profiler has seen the files, and then stops answering.
on_fuse_that_stops() {
	run_from "$1"
	"$1/linked" $work &
	sleep 0.1
	[ ! -e "$1/stop" ]
	sleep 1
}

# The FUSE server says that root owns the program, whose build id leads to a debug file that only
# root may read.
claimed_owner() {
	"$1/claims_root" $work
}

debug_link_into_fuse() {
	cp "$kit/linked" .
	ln -s "$1" .debug
	./linked $work
	sleep 1
}

blocked_maps() {
	awkward $work blocked_maps "$kit/alpha.so" "$1/void" &
	sleep 1
	timeout -s KILL 1 cat /proc/$!/maps >/dev/null || echo "maps blocked"
}

# The kernel keeps root out of a user's own FUSE mount, but not out of an overlay on top of it.
own_overlay() {
	exec unshare -Urm sh "$0" mount_overlay "$@"
}

# REQUEST MOUNTPOINT COMMAND...
mount_overlay() {
	mkdir fuse empty overlay
	stalling_fs "$kit" fuse "$1"
	mount -t overlay -o lowerdir=fuse:empty overlay "$2"
	shift 2
	"$@"
}

generated_code() {
	AT_EXIT='sleep 1' jit $work
}

storm() {
	awkward $work "$@"
}

# The same links do lead to names if the files are the user's own.
own_links() {
	cp -r "$kit/public" .
	links "ln -s" "$PWD/public"
}

# Uses the command $1 to link to the files in the folder $2, for each kind of file that can hold
# names.
links() {
	cp "$2/linked" "$2/split" "$2/shared" .
	for file in linked.debug marked.dwo common.debug; do
		$1 "$2/$file" .
	done
	./linked $work
	./split $work
	./shared $work
	AT_EXIT="$1 $2/perf.map /tmp/perf-\$2.map; sleep 1" jit $work
}

"$@"
