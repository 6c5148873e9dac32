/* Finds the real MPI, and what differs between Open MPI, the MPICH family and the standard ABI. */

enum { MOST_ARGUMENTS = 13, FIRST_POINTER = 4096 };

#define EACH_ARGUMENT(form) \
  form(0), form(1), form(2), form(3), form(4), form(5), form(6), form(7), form(8), form(9), form(10), form(11), form(12)
#define AS_PARAMETER(n) word argument##n
#define BY_NAME(n) argument##n
#define FROM_ARRAY(n) arguments[n]

/* Every argument of an MPI call is an integer or a pointer, and takes one register or stack slot.
   So one signature passes them all on, whatever mpi.h says; the surplus ones are never used. */
typedef int function(EACH_ARGUMENT(AS_PARAMETER));

static struct {
  int has_pointers, any_source, any_tag, proc_null, exclusive_lock;
  word world, self, comm_null, group_null, request_null, request_empty;
  void *caller; /* some code that is linked with MPI */
} mpi;

/* RTLD_NEXT misses an MPI that came in by dlopen, as Python's does, but its caller's handle has it. */
static NOT_INLINED void *find_symbol(const char *name, void *caller) {
  void *found = dlsym(RTLD_NEXT, name), *library;
  Dl_info info;
  if (!found && dladdr(caller, &info) && (library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD))) {
    found = dlsym(library, name);
    dlclose(library);
  }
  return found;
}

static int ask_mpi(const char *name, const word arguments[MOST_ARGUMENTS]) {
  return ((function *)find_symbol(name, mpi.caller))(EACH_ARGUMENT(FROM_ARRAY));
}
#define ASK(name, ...) ask_mpi("PMPI_" #name, (word[MOST_ARGUMENTS]){__VA_ARGS__})

/* The program may hold the copy of one of Open MPI's objects that everybody uses. */
static word find_object(const char *name) {
  void *found = dlsym(RTLD_DEFAULT, name);
  return (word)(found ? found : find_symbol(name, mpi.caller));
}

static int recognise_mpi(void *caller) {
  static char version[8192];
  int length;
  Dl_info info;
  mpi.caller = caller;
  void *get_version = find_symbol("PMPI_Get_library_version", caller);
  if (!get_version || !dladdr(get_version, &info)) return 0;
  if (strstr(info.dli_fname, "libmpi_abi")) {
    mpi.has_pointers = 1;
    mpi.any_source = -1;
    mpi.any_tag = -2;
    mpi.proc_null = -3;
    mpi.exclusive_lock = 301;
    mpi.comm_null = 0x100;
    mpi.world = 0x101;
    mpi.self = 0x102;
    mpi.group_null = 0x108;
    mpi.request_null = 0x180;
    mpi.request_empty = find_object("ompi_request_empty");
    ASK(Get_library_version, (word)version, (word)&length);
    return mpi.request_empty || strstr(version, "MPICH");
  }
  mpi.any_tag = -1;
  if ((mpi.world = find_object("ompi_mpi_comm_world"))) {
    mpi.has_pointers = 1;
    mpi.any_source = -1;
    mpi.proc_null = -2;
    mpi.exclusive_lock = 1;
    mpi.group_null = find_object("ompi_mpi_group_null");
    mpi.self = find_object("ompi_mpi_comm_self");
    mpi.comm_null = find_object("ompi_mpi_comm_null");
    mpi.request_null = find_object("ompi_request_null");
    mpi.request_empty = find_object("ompi_request_empty");
    return 1;
  }
  mpi.any_source = -2;
  mpi.proc_null = -1;
  mpi.exclusive_lock = 234;
  mpi.group_null = 0x08000000;
  mpi.world = 0x44000000;
  mpi.self = 0x44000001;
  mpi.comm_null = 0x04000000;
  mpi.request_null = 0x2c000000;
  ASK(Get_library_version, (word)version, (word)&length);
  return strstr(version, "MPICH") || strstr(version, "MVAPICH") || strstr(version, "Intel");
}

static word handle_of(word argument) { return mpi.has_pointers ? argument : (uint32_t)argument; }

static word handle_at(word array, word index) {
  return mpi.has_pointers ? ((word *)array)[index] : ((uint32_t *)array)[index];
}

/* Both families give one shared handle to all requests that are complete from the start. Under the
   standard ABI, MPICH's handles point to objects that start with its own. */
static int is_spent(word request) {
  if (!mpi.has_pointers) return request >> 30 < 2;
  if (mpi.request_empty) return request == mpi.request_null || request == mpi.request_empty;
  return request < FIRST_POINTER || *(uint32_t *)request >> 30 < 2;
}
