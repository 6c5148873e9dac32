# shellcheck shell=bash
# Process 1 of scripts/test-other-processors' virtual machine. Where gdb is /no/gdb, pdbg's own readers must do.

# shellcheck source=tests/guest.sh
source "${0%/*}/guest.sh"
native() { user ./pdbg "$@" --gdb /no/gdb; }

for program in hang hang-optimised; do
  start 3 ./$program
  # Each look finds the ranks at other instructions.
  for look in {1..3}; do
    expect "$program: stacks $look" "*main  hang.c:25*receive  hang.c:9*MPI_Recv*main  hang.c:26*MPI_Barrier*" "$(native stacks)"
    expect "$program: why $look" \
      "*Deadlock. Rank 2 waits in MPI_Recv (hang.c:9) for a message from rank 0 with tag 7.*" "$(native why)"
  done
  stop
done

start 2 ./pdbg exec ./tags
expect "why reads the recorder" "*Deadlock.*MPI_Waitall*with tag 1, not 2*" "$(native why)"
stop

start 3 ./hang go
# The emulator is so slow that a look can find the loop in its test for the file.
expect "why tells a sleeping rank" "*Rank 0*@(asleep|file system ?go)*" "$(native why)"
expect "attach prints" "*2] 0*" "$(user ./pdbg attach --batch -e 'on 2 print from')"
touch go && wait
expect "that job is unharmed" 3 "$(grep -o 'finished 42' job.out | wc -l)"

expect "run breaks, steps, prints and ends" "*square*main*0-1] 2*exited with code 0*" \
  "$(user ./pdbg run --batch -e 'break square' -e continue -e finish -e next -e 'print size' -e delete -e continue mpirun.mpich -n 2 ./steps)"
expect "continue answers a deadlock" "*Deadlock. Rank 2*tag 7*" "$(user ./pdbg run --batch -e continue mpirun.mpich -n 3 ./hang)"
expect "a healthy unattended job needs no gdb" "*sum 1*the job has ended" "$(user ./pdbg run --unattended --gdb /no/gdb mpirun.mpich -n 2 ./steps)"
expect "an unattended abort is named" "*Crash. Rank 1 called MPI_Abort in fail*code 5*" \
  "$(user ./pdbg run --unattended mpirun.mpich -n 2 ./offspring mpi_abort)"
expect "nothing is left" "" "$(sleep 5; pgrep -au nobody)"

echo "$failures failures"
busybox poweroff -f
