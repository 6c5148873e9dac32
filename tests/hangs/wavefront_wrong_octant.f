! Deadlock. A wavefront sweep goes up the ranks and then down. Rank 2
! does not turn round: it waits for rank 1, which waits for rank 2.
! Rank 0 waits behind rank 1, and rank 3 is through, in the barrier.
! ranks: 4
! recorded: deadlock 1-2
! unrecorded: deadlock 1-2
      PROGRAM WAVE
      IMPLICIT NONE
      INCLUDE 'mpif.h'
      INTEGER ME, NP, IERR, IOCT, IDIR
      COMMON /PARCOM/ ME, NP
      CALL MPI_INIT(IERR)
      CALL MPI_COMM_RANK(MPI_COMM_WORLD, ME, IERR)
      CALL MPI_COMM_SIZE(MPI_COMM_WORLD, NP, IERR)
      CALL MPI_BARRIER(MPI_COMM_WORLD, IERR)
      WRITE (6, '(A)') 'started'
      CALL FLUSH(6)
      IDIR = 1
      DO 10 IOCT = 1, 2
         CALL SWEEP(IDIR, IOCT)
         IF (ME .NE. 2) IDIR = -IDIR
   10 CONTINUE
      CALL MPI_BARRIER(MPI_COMM_WORLD, IERR)
      CALL MPI_FINALIZE(IERR)
      END

      SUBROUTINE SWEEP(IDIR, IOCT)
      IMPLICIT NONE
      INCLUDE 'mpif.h'
      INTEGER IDIR, IOCT, ME, NP, IUP, IDOWN, IERR, MSGBAS
      INTEGER ISTAT(MPI_STATUS_SIZE)
      PARAMETER (MSGBAS = 1000)
      DOUBLE PRECISION PHI(8)
      COMMON /PARCOM/ ME, NP
      DATA PHI /8*0.0D0/
      IUP = ME - IDIR
      IDOWN = ME + IDIR
      IF (IUP .GE. 0 .AND. IUP .LT. NP) THEN
         CALL MPI_RECV(PHI, 8, MPI_DOUBLE_PRECISION,
C           THE UPWIND NEIGHBOUR, ONE TAG PER OCTANT
     &        IUP, MSGBAS + IOCT,
     1        MPI_COMM_WORLD, ISTAT, IERR)
      END IF
      PHI(1) = PHI(1) + 1.0D0
      IF (IDOWN .GE. 0 .AND. IDOWN .LT. NP) CALL MPI_SEND(PHI, 8,
     &     MPI_DOUBLE_PRECISION, IDOWN, MSGBAS + IOCT,
     &     MPI_COMM_WORLD, IERR)
      RETURN
      END
