# shellcheck shell=bash
# Process 1 of scripts/test-kernel's virtual machine: Yama, perf_event_paranoid and a control group's memory limit.

# shellcheck source=tests/guest.sh
source "${0%/*}/guest.sh"
limited() { (echo $BASHPID >/sys/fs/cgroup/job/cgroup.procs && user "$@"); }
sleeper=(sh -c 'echo started; exec sleep 3000')

echo 1 >/proc/sys/kernel/yama/ptrace_scope
expect "Yama 1: doctor warns" "*ok      gdb*warning ptrace*pdbg exec*" "$(user ./pdbg doctor)"
expect "Yama 1: run, through a wrapper that forks" "*0-1] 2*" \
  "$(user ./pdbg run --batch -e 'advance square' -e up -e 'print size' mpirun.mpich -n 2 ./spawn ./steps)"
start 1 "${sleeper[@]}"
expect "Yama 1: attach names the remedy" "*ptrace is not permitted*pdbg exec*" "$(user ./pdbg attach --batch)"
stop
start 1 ./pdbg exec "${sleeper[@]}"
expect "Yama 1: attach after that remedy" "*0] 42*" "$(user ./pdbg attach --batch -e 'print 6 * 7')"
stop
start 3 ./hang
expect "perf_event_paranoid 3: why" "Deadlock. Rank 2*only samples*" "$(user ./pdbg why | grep -v ^pdbg:)"

echo 2 >/proc/sys/kernel/yama/ptrace_scope
expect "Yama 2: why names the cause" "*ptrace_scope forbids debuggers*" "$(user ./pdbg why)"
stop
expect "Yama 2: run names the cause" "*ptrace_scope forbids debuggers*" "$(user ./pdbg run --batch mpirun.mpich -n 1 ./steps)"
expect "Yama 2: that launch leaves nothing" "" "$(sleep 5; pgrep -au nobody)"
expect "Yama 2: doctor fails" "*failed  ptrace*" "$(user ./pdbg doctor)"

echo 0 >/proc/sys/kernel/yama/ptrace_scope
echo +memory >/sys/fs/cgroup/cgroup.subtree_control && mkdir /sys/fs/cgroup/job
echo 110M >/sys/fs/cgroup/job/memory.max
start 2 ./ring stop
expect "cgroup: two gdbs are refused" "*control group's memory limit of 110 MB*--no-memory-check*" \
  "$(limited ./pdbg attach --batch -e 'print 5')"
expect "cgroup: one fits" "*0] 5*" "$(limited ./pdbg attach --batch -e 'on 0 print 5')"
expect "cgroup: nothing was killed" "*oom_kill 0*" "$(</sys/fs/cgroup/job/memory.events)"
# The limit falls while the ranks run towards breakpoints, and the kernel kills what it likes.
limited ./pdbg attach --batch --no-memory-check -e 'break mix' -e 'ignore 1 1000000' -e 'print 5' -e continue >session.out &
until grep -q '] 5' session.out; do sleep 1; done
sleep 5 && echo 1M >/sys/fs/cgroup/job/memory.max
wait $!
expect "cgroup: the kernel has killed" "*oom_kill [1-9]*" "$(</sys/fs/cgroup/job/memory.events)"
touch stop && wait
expect "cgroup: the job is unharmed" "*checksum 2001*" "$(<job.out)"

echo 600M >/sys/fs/cgroup/job/memory.max
expect "cgroup: a rank that is killed for memory is named" \
  "*Crash. Rank 1 got SIGKILL*grow.c:1[234]*killed rank 1 for memory*limit of 600 MB*" \
  "$(limited ./pdbg run --unattended mpirun.mpich -n 2 ./grow)"

echo "$failures failures"
busybox poweroff -f
