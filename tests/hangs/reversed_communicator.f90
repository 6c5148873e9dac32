! A chain of receives ends in a sleeper, on a communicator that numbers the ranks backwards. Read
! as world ranks, the peers would form a cycle.
! ranks: 3
! recorded: straggler 2
! unrecorded: straggler 2
program reversed_communicator
  use mpi_f08
  implicit none
  integer :: rank, member, item = 0
  type(MPI_Comm) :: comm
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Barrier(MPI_COMM_WORLD)
  print '(a)', 'started'
  flush (6)
  call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, comm)
  call MPI_Comm_rank(comm, member)
  if (member == 0) then
    call sleep(60)
  else
    call MPI_Recv(item, 1, MPI_INTEGER, member - 1, 0, comm, MPI_STATUS_IGNORE)
  end if
  if (member < 2) call MPI_Send(item, 1, MPI_INTEGER, member + 1, 0, comm)
  call MPI_Comm_free(comm)
  call MPI_Finalize()
end program
