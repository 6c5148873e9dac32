// Programs for the recorder's tests, chosen by their argument. Each ends in a call that blocks.
#include <csetjmp>
#include <string>
#include <vector>

extern "C" {
extern void (*error_handler)();
int MPI_Init(), MPI_Barrier(int), MPI_Comm_dup(int, int *), MPI_Wait(int *), MPI_Waitall(int, int *);
int MPI_Send(void *, int, int, int, int, int), MPI_Recv(void *, int, int, int, int, int);
int MPI_Irecv(void *, int, int, int, int, int, int *);
}

const int WORLD = 0x44000000;
static std::jmp_buf landing;

// Far below any earlier call on the stack, and without writing over that.
static void receive_deeper() {
  volatile char untouched[4096];
  MPI_Recv(nullptr, 1, 0, 2, 9, WORLD);
}

int main(int, char **words) {
  std::string scenario = words[1];
  int comm = WORLD;
  std::vector<int> requests(10000);
  MPI_Init();
  if (scenario == "mixed") {
    MPI_Comm_dup(WORLD, &comm);
    MPI_Barrier(WORLD);
    MPI_Send(nullptr, 1, 0, 3, 5, WORLD);
    MPI_Irecv(nullptr, 1, 0, 1, 6, WORLD, &requests[0]);
    MPI_Wait(&requests[0]);
    MPI_Irecv(nullptr, 1, 0, 4, 7, comm, &requests[1]);
    MPI_Waitall(2, requests.data());
  } else if (scenario == "large") {
    for (int copy = 0; copy < 600; copy++) MPI_Comm_dup(WORLD, &comm);
    for (int step = 0; step < 100; step++)
      for (int peer = 0; peer < 64; peer++) MPI_Send(nullptr, 1, 0, peer, step, WORLD);
    for (int &request : requests) MPI_Irecv(nullptr, 1, 0, 1, 7, comm, &request);
    MPI_Waitall(requests.size(), requests.data());
  } else if (scenario == "throw") {
    error_handler = [] { throw 1; };
    try {
      MPI_Recv(nullptr, -1, 0, 1, 8, WORLD);
    } catch (int) {
      receive_deeper();
    }
  } else {
    error_handler = [] { std::longjmp(landing, 1); };
    if (!setjmp(landing)) MPI_Recv(nullptr, -1, 0, 1, 8, WORLD);
    
    MPI_Recv(nullptr, 1, 0, 2, 9, WORLD);
  }
}
