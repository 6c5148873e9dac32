! Correct. Non-blocking sums on two duplicate communicators are started in opposite orders on odd
! and even ranks, which is legal. Rank 0 waits for one and rank 1 spins on MPI_Test for the other,
! because rank 2 has started neither.
! ranks: 3
! recorded: straggler 2
! unrecorded: straggler 2 | straggler 1-2
program overlapped_sums_any_order
  use mpi_f08
  implicit none
  type(MPI_Comm) :: species(2)
  type(MPI_Request) :: req(2)
  real(8), asynchronous :: mass(2), total(2)
  integer :: rank, k, s
  logical :: done
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  do s = 1, 2
    call MPI_Comm_dup(MPI_COMM_WORLD, species(s))
  end do
  call MPI_Barrier(MPI_COMM_WORLD)
  print '(a)', 'started'
  flush (6)
  mass = rank
  if (rank == 2) call sleep(150)
  do k = 1, 2
    s = 1 + mod(rank + k - 1, 2)
    call MPI_Iallreduce(mass(s), total(s), 1, MPI_DOUBLE_PRECISION, MPI_SUM, species(s), req(k))
  end do
  if (mod(rank, 2) == 0) then
    call MPI_Wait(req(1), MPI_STATUS_IGNORE)
  else
    progress: do
      call MPI_Test(req(1), done, MPI_STATUS_IGNORE); if (done) exit progress
    end do progress
  end if
  call MPI_Wait(req(2), MPI_STATUS_IGNORE)
  call MPI_Finalize()
end program
