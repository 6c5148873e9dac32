// What the C and C++ programs in this folder share.
#pragma once
#include <mpi.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define LARGE (1 << 20) // So many ints that a send waits for its receive.
#define LINGER 60       // Seconds that a correct program looks as if it hung.
#define RIGHT_OF(r, n) (((r) + 1) % (n))

static inline void announce(int *rank, int *size) {
    MPI_Comm_rank(MPI_COMM_WORLD, rank);
    MPI_Comm_size(MPI_COMM_WORLD, size);
    MPI_Barrier(MPI_COMM_WORLD);
    puts("started");
    fflush(stdout);
}

static inline void start(int *argc, char ***argv, int *rank, int *size) {
    MPI_Init(argc, argv);
    announce(rank, size);
}

static inline void start_threads(int *argc, char ***argv, int *rank, int *size, int level) {
    MPI_Init_thread(argc, argv, level, &level);
    announce(rank, size);
}
