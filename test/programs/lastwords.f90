! Prints with the Fortran library's own buffering, and then dies. It calls MPI's C functions, so any MPI can link it.
program lastwords
  use iso_c_binding
  interface
    integer(c_int) function init(argc, argv) bind(c, name="MPI_Init")
      import
      type(c_ptr), value :: argc, argv
    end function
  end interface
  if (init(c_null_ptr, c_null_ptr) == 0) print '(a)', 'step 1'
  call kill(getpid(), 9)
end program
