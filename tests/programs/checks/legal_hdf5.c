/* Four ranks write the columns of a chunked dataset together, and read all of it back. */
#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  int rank, total = 0, *all = malloc(16 * sizeof *all);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int column[4] = {rank, rank + 4, rank + 8, rank + 12};
  hid_t access = H5Pcreate(H5P_FILE_ACCESS), transfer = H5Pcreate(H5P_DATASET_XFER), creation = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
  H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE);
  H5Pset_chunk(creation, 2, (hsize_t[]){2, 2});
  hid_t file = H5Fcreate("grid.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);
  hid_t whole = H5Screate_simple(2, (hsize_t[]){4, 4}, NULL), own = H5Screate_simple(1, (hsize_t[]){4}, NULL);
  hid_t grid = H5Dcreate2(file, "grid", H5T_NATIVE_INT, whole, H5P_DEFAULT, creation, H5P_DEFAULT);
  H5Sselect_hyperslab(whole, H5S_SELECT_SET, (hsize_t[]){0, rank}, NULL, (hsize_t[]){4, 1}, NULL);
  H5Dwrite(grid, H5T_NATIVE_INT, own, whole, transfer, column);
  H5Fflush(file, H5F_SCOPE_GLOBAL);
  H5Dread(grid, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, transfer, all);
  for (int i = 0; i < 16; i++) total += all[i];
  if (rank == 0) printf("total %d\n", total);
  H5Dclose(grid), H5Sclose(own), H5Sclose(whole), H5Pclose(creation), H5Pclose(transfer), H5Pclose(access), H5Fclose(file);
  free(all);
  MPI_Finalize();
}
