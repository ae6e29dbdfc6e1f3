#!/bin/sh
# awkward.sh KIT SCRIPT: runs SCRIPT, which uses the functions here, as root in a guest.
# test_awkward_user.py checks the files that it leaves in the working directory.
# shellcheck shell=dash disable=SC2317,SC3045 # SCRIPT calls the functions; busybox has read -t.
set -eu
kit=$1 results=$PWD groups=/sys/fs/cgroup
PATH=$PATH:$kit
good_user=999 runs=0

[ -d /home ] || {
	mkdir -p /home/good
	mkfifo /home/silence
	echo 1000 >/home/next-user
	insmod /lib/modules/overlay.ko
	chmod 666 /dev/fuse
	echo 0 >/proc/sys/fs/protected_hardlinks
	echo +memory >$groups/cgroup.subtree_control
}

# Starting a program takes long in an emulator, so this replaces sleep with a builtin.
sleep() {
	read -r -t "$1" _ <>/home/silence || true
}

# Moves the calling subshell to the cgroup $1. The test tells samples apart by their cgroup.
enter() {
	[ -d "$groups/$1" ] || mkdir "$groups/$1"
	echo 0 >"$groups/$1/cgroup.procs"
}

# A process that waits for a hung file system can go on only when that file system's server is
# killed.
clean_up() {
	for group in "$groups"/*/; do
		[ ! -d "$group" ] || echo 1 >"$group/cgroup.kill"
	done
}
trap clean_up EXIT
trap 'exit 1' TERM

# Whatever hangs, the script ends $1 seconds from now, unless this is called again.
time_limit() {
	[ -z "${watchdog-}" ] || kill "$watchdog"
	(enter watchdog; sleep "$1"; echo "$2 took too long" >&2; kill $$; clean_up) &
	watchdog=$!
}

get() {
	wget -q -O "$1" "http://127.0.0.1:7419/$2"
}

descriptors() {
	set -- "/proc/$daemon/fd"/*
	echo $#
}

# The daemon runs in root's group, as it would under sudo.
daemon_start() {
	time_limit 20 "the start"
	(
		enter daemon
		ulimit -n "$1"
		shift
		exec start-stop-daemon -S -c root:root -p /none -x /usr/local/bin/unspool -- \
			daemon -a --dir store "$@" 2>log
	) &
	daemon=$!
	until grep -qs started: log; do sleep 0.2; done
	while :; do
		get /dev/null healthz && health=200 || health=failed
		echo -n "$act $health "
		descriptors
		sleep 2
		read -r act <present-act
	done >watch &
	watcher=$!
}

await_profile() {
	set -- store/*.pb.gz
	for last; do :; done
	while set -- store/*.pb.gz && for newest; do :; done && [ "$newest" = "$last" ]; do
		sleep 0.5
	done
}

daemon_stop() {
	time_limit 20 "the next profile"
	await_profile
	await_profile
	kill "$watcher"
	get metrics metrics
	get page.html ""
	time_limit 10 "the end"
	kill "$daemon"
	wait "$daemon"
	cat $groups/daemon/memory.peak >memory
}

# Runs the well-behaved program. It is a new copy each time, so the profiler has to open it.
good() {
	program=/home/good/chain-$user-$((runs += 1))
	cp "$kit/chain" "$program"
	(enter "$1"; exec nsenter -S $good_user -G $good_user "$program" 0.2) >>"$1.out"
}

# act NAME REQUEST ACT [ARGUMENT]...: a new user runs the function ACT of acts.sh. Another user runs
# the well-behaved program during and after that. Unless REQUEST is -, root first mounts a
# stalling_fs that never answers that kind of request.
act() {
	act=$1 request=$2
	shift 2
	read -r user </home/next-user
	echo $((user + 1)) >/home/next-user
	echo "$act" >present-act
	time_limit 30 "$act"
	mkdir -m 777 "/home/$user" "/home/$user/mount"
	mkdir "$groups/$act" "$groups/$act.during" "$groups/$act.after"
	# shellcheck disable=SC2016 # The inner shell expands them.
	(
		enter "$act"
		cd "/home/$user"
		setsid sh -ec '[ "$1" = - ] || stalling_fs "$0" mount "$1"; shift; exec "$@"' \
			"$kit" "$request" nsenter -S "$user" -G "$user" sh "$kit/acts.sh" "$@" &&
			status=0 || status=$?
		echo "$status" >"$results/$act.status"
	) >"$act.out" 2>&1 &
	sleep 0.3
	good "$act.during"
	until sleep 0.7 && [ -e "$act.status" ]; do good "$act.during"; done
	good "$act.after"
	read -r now _ </proc/uptime
	echo "$now $act" >>progress
}

# Runs a command while the daemon is stopped, so that the daemon sees its events late.
late() {
	kill -STOP "$daemon"
	"$@"
	kill -CONT "$daemon"
}

act=start
echo $act >present-act
eval "$2"
