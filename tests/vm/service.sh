#!/bin/sh
# Installs, reloads, crashes, upgrades and purges the package, in a guest with systemd.
# test_service.py checks what this leaves in results/.
set -eux
mkdir results
trap 'journalctl -u unspool -u tenant --no-pager >&2' EXIT
rm /usr/local/bin/unspool
config=/etc/unspool/unspool.conf

main_pid() { systemctl show --value -p MainPID unspool; }
get() { curl -sSf -o "results/$1" "http://localhost:7419/$2"; }
await() {
	for _ in $(seq 600); do
		! eval "$1" || return 0
		sleep 1
	done
	return 1
}
# Notes what the users `member` and `stranger` get from the port and from the store, and who serves.
access_note() {
	for user in member stranger; do
		for path in '' 'profile?since=1d' 'debug/pprof/profile?seconds=1' metrics; do
			as "$user" curl -s -o /dev/null -w '%{http_code} ' "http://localhost:7419/$path"
		done
		as "$user" sh -c 'cat /var/lib/unspool/*.pb.gz' >/dev/null 2>&1 && echo reads || echo cannot
	done >"results/access-$1"
	server=$(grep -lx unspool-server /proc/[0-9]*/comm 2>/dev/null || true)
	cp "${server%/comm}/status" "results/server-$1"
	getent passwd unspool >"results/user-$1"
	stat -c '%U %G %a' /var/lib/unspool /var/lib/unspool/*.pb.gz >"results/owners-$1"
}
as() {
	user=$1
	shift
	setpriv --reuid "$user" --regid "$user" --init-groups "$@"
}
# Sends signal $1, and waits for systemd to bring another process up.
crash() {
	old=$(main_pid)
	kill "-$1" "$old"
	await "[ \$(main_pid) != $old ] && systemctl -q is-active unspool"
	# On a slow host the first drain can take so long that capture counts as stalled meanwhile.
	await "get health-after-$1 healthz"
}

# Another user's program, which only its own root and its own /tmp lead to.
mkdir -p /srv/tenant/tmp /srv/tenant/usr
ln -s usr/bin usr/lib usr/lib64 /srv/tenant
install -o nobody -m 500 chain /srv/tenant/program
systemd-run -q -u tenant -p User=nobody -p PrivateTmp=yes -p RootDirectory=/srv/tenant \
	-p BindReadOnlyPaths=/usr -p CPUQuota=40% \
	sh -c 'cp /program /tmp/hidden && exec /tmp/hidden 10000'

useradd -U member
useradd -U stranger
dpkg -i unspool_*.deb
usermod -aG unspool member
systemctl show unspool >results/installed
systemd-run -q -u hider -p CPUQuota=40% /work/unreachable 10000 inaccessible
get default.pb.gz 'debug/pprof/profile?seconds=3'
systemctl stop hider
get metrics metrics
grep -H Cap "/proc/$(main_pid)/status" >results/capabilities
systemd-analyze security --no-pager unspool >results/security

pid=$(main_pid)
readlink /proc/1/ns/uts "/proc/$pid/ns/uts" >results/host-name-spaces
cache=$(tr '\0' '\n' <"/proc/$pid/environ" | sed -n 's/^DEBUGINFOD_CACHE_PATH=//p')
nsenter --mount --target "$pid" mkdir "$cache" && echo "$cache" >results/cache

# Our own server refuses the push, which shows that libcurl works in the sandbox.
printf '%s\n' 'frequency = 49' 'interval = 2' 'lines = yes' 'push = http://localhost:7419' \
	'listen = :7419' 'allow-anonymous = yes' >>$config
systemctl reload unspool
await 'get pushed metrics && grep -q "deferred\"} [1-9]" results/pushed'
get reloaded.pb.gz 'debug/pprof/profile?seconds=2'
curl -sSf -o results/health-elsewhere http://127.0.0.2:7419/healthz
echo 'intervall = 5' >>$config
systemctl reload unspool || echo failed >results/bad-reload
sed -i '/^intervall/d; /^push/d; /^lines/d; /^listen/d; /^allow/d' $config
systemctl show unspool >results/reloaded

# A pipe is given a dump whatever the limit on its size.
echo 2 >/proc/sys/fs/suid_dumpable
echo '|/bin/touch /work/results/core' >/proc/sys/kernel/core_pattern
crash ABRT
crash KILL
access_note installed

ls /var/lib/unspool >results/store-before
main_pid >results/pid-before
dpkg -i newer.deb
systemctl show unspool >results/upgraded
cp $config results/config
get stored.pb.gz 'profile?since=1d&unit=tenant.service'
systemctl stop unspool
systemctl show unspool >results/stopped
cp -r /var/lib/unspool results/store
journalctl --sync
journalctl -t unspool -o json >results/journal

systemctl stop tenant
unspool record -o results/record.pb.gz -- ./chain 0.3
unspool doctor >results/doctor
for mode in 4755 2755; do
	install -m $mode /usr/bin/unspool /srv/privileged
	for command in 'record -o /dev/null -- id' io-helper open-store; do
		# shellcheck disable=SC2086 # It has several words.
		as stranger /srv/privileged $command 2>&1 3</dev/null || echo "status $?"
	done
done >results/setuid
rm /srv/privileged
dpkg --purge unspool
ls -d /var/lib/unspool /var/cache/unspool /etc/unspool /usr/bin/unspool >results/left 2>/dev/null || true

# A machine that has only ever had the last release. Stopping it writes a profile.
userdel unspool
groupdel unspool || true
dpkg -i released.deb
./chain 0.5
systemctl restart unspool
stat -c '%U %G %a' /var/lib/unspool /var/lib/unspool/*.pb.gz >results/owners-released
cp -r /var/lib/unspool results/store-released
dpkg -i unspool_*.deb
usermod -aG unspool member
access_note after-release
as member curl -sSf 'http://localhost:7419/profile?since=1d&thread=working' \
	>results/after-release.pb.gz

# The new folder is outside the running unit's writable paths.
echo 'interval = 2' >>$config
systemctl reload unspool
mv /var/lib/unspool /var/lib/old
mkdir /var/lib/unspool
await 'ls /var/lib/unspool/*.pb.gz && systemctl -q is-active unspool'
access_note after-move

# The sandbox must allow the scheduler's hooks, and reading the stack of a thread that never wakes.
systemd-run -q -u sleeper -p User=nobody sleep 10000
echo 'wall = yes' >>$config
systemctl reload unspool
await 'get wall.pb.gz "debug/pprof/profile?seconds=1" && zgrep -qa off_cpu results/wall.pb.gz'
