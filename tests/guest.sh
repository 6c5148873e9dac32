# shellcheck shell=bash
# Sourced by process 1 of a virtual machine: mounts what Linux needs, and gives `nobody` a home with the programs.

export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/tmp/home LANG=C.UTF-8
mount() { busybox mount "$@"; }
mount -t proc proc /proc && mount -t sysfs sys /sys && mount -t devtmpfs dev /dev && mount -t cgroup2 none /sys/fs/cgroup
mkdir /dev/shm /dev/pts && mount -t devpts devpts /dev/pts && ln -s /proc/self/fd /dev/fd
for folder in /tmp /dev/shm; do mount -t tmpfs -o mode=1777 tmpfs $folder; done
busybox hostname localhost && busybox ip link set lo up
mkdir $HOME && cp -r "${0%/*}"/programs/. $HOME && chown -R nobody $HOME && cd $HOME || exit
# shellcheck source=tests/expect.sh
source "${0%/*}/expect.sh"

user() { setpriv --reuid nobody --regid nogroup --clear-groups timeout 600 "$@" 2>&1 </dev/null; }
# start RANKS COMMAND...: returns once each rank has printed `started`.
start() {
  : >job.out
  user mpirun.mpich -n "$@" >job.out &
  until [[ $(grep -so started job.out | wc -l) == "$1" ]]; do sleep 1; done
}
stop() { pkill -u nobody; wait; }
echo; uname -mr
