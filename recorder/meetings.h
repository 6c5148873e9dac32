/* Calls whose ranks are no communicator: for as long as one lasts, they are kept as if they were. */

/* No MPI has handles so small that are not predefined, and a thread is in one call at a time. */
static word meeting_handle(word thread) { return 0x1000 + thread; }

/* The caller holds the lock. */
static void close_meeting(word thread) {
  struct comm *meeting = search_comms(meeting_handle(thread));
  if (meeting) meeting->handle = 0;
}

/* Of MPI_Comm_create_group. */
static struct comm group_meeting(const word *arguments) {
  int size = 0;
  if (handle_of(arguments[1]) && handle_of(arguments[1]) != mpi.group_null) ASK(Group_size, arguments[1], (word)&size);
  struct comm meeting = size ? new_comm(size, size) : (struct comm){0};
  if (meeting.members) list_group(arguments[1], size, meeting.members);
  return meeting;
}

/* Of MPI_Intercomm_create. The arguments that name the other leader count only in a leader. */
static struct comm leaders_meeting(const word *arguments) {
  lock();
  int is_leader = world_rank(find_comm(handle_of(arguments[0])), arguments[1]) == ledger.rank;
  word other = is_leader ? world_rank(find_comm(handle_of(arguments[2])), arguments[3]) : -1;
  unlock();
  struct comm meeting = other < 0 ? (struct comm){0} : new_comm(2, 2);
  if (meeting.members) meeting.members[0] = ledger.rank, meeting.members[1] = other;
  return meeting;
}

/* Asks MPI, so it runs without the lock. */
static NOT_INLINED void open_meeting(const struct spec *spec, const word *arguments, word thread) {
  struct comm meeting = spec->shape == JOINS_GROUPS ? leaders_meeting(arguments) : group_meeting(arguments);
  meeting.name = spec->name;
  meeting.handle = meeting_handle(thread);
  meeting.is_meeting = 1;
  meeting.tag = (int)arguments[spec->tag];
  lock();
  add_comm(meeting, hash(spec->shape, meeting.tag));
  unlock();
}
