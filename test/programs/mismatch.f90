! The last rank waits in a broadcast through the module mpi, and the others in a reduction through mpi_f08.
subroutine broadcast()
  use mpi
  integer :: value, error
  call MPI_Bcast(value, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
end subroutine

program mismatch
  use mpi_f08
  integer :: rank, ranks, total
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  print '(a)', 'ready'
  flush (6)
  if (rank == ranks - 1) call broadcast()
  call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  call MPI_Finalize()
end program
