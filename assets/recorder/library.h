/* Finds the real MPI, and what differs between Open MPI and the MPICH family. */

#define ARGUMENTS(each) each(0), each(1), each(2), each(3), each(4), each(5), each(6), each(7), each(8), each(9), \
  each(10), each(11), each(12)
#define DECLARED(n) word a##n
#define NAMED(n) a##n
#define LISTED(n) a[n]

/* Every argument of an MPI call is an integer or a pointer, and takes one register or stack slot.
   So one signature passes them all on, whatever mpi.h says; the surplus ones are never used. */
typedef int function(ARGUMENTS(DECLARED));

static struct {
  int has_pointers, any_source, proc_null;
  word world, self, comm_null, request_null, request_empty;
  void *caller; /* some code that is linked with MPI */
} mpi;

/* RTLD_NEXT misses an MPI that came in by dlopen, as Python's does, but its caller's handle has it. */
static APART void *find(const char *name, void *caller) {
  void *found = dlsym(RTLD_NEXT, name), *library;
  Dl_info info;
  if (!found && dladdr(caller, &info) && (library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD))) {
    found = dlsym(library, name);
    dlclose(library);
  }
  return found;
}

static int ask_mpi(const char *name, const word a[13]) {
  return ((function *)find(name, mpi.caller))(ARGUMENTS(LISTED));
}
#define ASK(name, ...) ask_mpi("PMPI_" #name, (word[13]){__VA_ARGS__})

/* The program may hold the copy of one of Open MPI's objects that everybody uses. */
static word object(const char *name) {
  void *found = dlsym(RTLD_DEFAULT, name);
  return (word)(found ? found : find(name, mpi.caller));
}

static int recognise_mpi(void *caller) {
  static char version[8192];
  int length;
  Dl_info info;
  mpi.caller = caller;
  void *get_version = find("PMPI_Get_library_version", caller);
  if (!get_version || !dladdr(get_version, &info) || strstr(info.dli_fname, "libmpi_abi")) return 0;
  if ((mpi.world = object("ompi_mpi_comm_world"))) {
    mpi.has_pointers = 1, mpi.any_source = -1, mpi.proc_null = -2;
    mpi.self = object("ompi_mpi_comm_self"), mpi.comm_null = object("ompi_mpi_comm_null");
    mpi.request_null = object("ompi_request_null"), mpi.request_empty = object("ompi_request_empty");
    return 1;
  }
  mpi.any_source = -2, mpi.proc_null = -1;
  mpi.world = 0x44000000, mpi.self = 0x44000001, mpi.comm_null = 0x04000000;
  ASK(Get_library_version, (word)version, (word)&length);
  return strstr(version, "MPICH") || strstr(version, "MVAPICH") || strstr(version, "Intel");
}

static word handle_of(word argument) { return mpi.has_pointers ? argument : (uint32_t)argument; }

static word handle_at(word array, word index) {
  return mpi.has_pointers ? ((word *)array)[index] : ((uint32_t *)array)[index];
}

/* Both families give one shared handle to all requests that are complete from the start. */
static int is_spent(word request) {
  return mpi.has_pointers ? request == mpi.request_null || request == mpi.request_empty : request >> 30 < 2;
}
