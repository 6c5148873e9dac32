/* The calls that are recorded: C name, Fortran name, shape, and the positions of arguments.
   COUNTED ones also have a large-count form. */

#define MESSAGE(Name, name, shape_, kind_, ...) \
  COUNTED(Name, name, .shape = shape_, .kind = kind_, .peer = 3, .tag = 4, .comm = 5, .request = 6, __VA_ARGS__)
#define MESSAGES(Name, name, kind_) \
  MESSAGE(Name, name, BLOCKS, kind_) \
  MESSAGE(I##name, i##name, STARTS, kind_) \
  MESSAGE(Name##_init, name##_init, PREPARES, kind_)
MESSAGES(Send, send, SEND)
MESSAGES(Bsend, bsend, SEND)
MESSAGES(Rsend, rsend, SEND)
MESSAGES(Ssend, ssend, SYNC_SEND)
MESSAGES(Recv, recv, RECEIVE)

COUNTED(Sendrecv, sendrecv, .shape = EXCHANGES, .kind = SEND, .peer = 3, .tag = 4, .source = 8, .comm = 10)
COUNTED(Sendrecv_replace, sendrecv_replace, .shape = EXCHANGES, .kind = SEND, .peer = 3, .tag = 4, .source = 5, .comm = 7)
COUNTED(Isendrecv, isendrecv, .shape = SPOILS_COUNTS)
COUNTED(Isendrecv_replace, isendrecv_replace, .shape = SPOILS_COUNTS)
PLAIN(Cancel, cancel, .shape = SPOILS_COUNTS)
PLAIN(Probe, probe, .shape = BLOCKS, .kind = PROBE, .tag = 1, .comm = 2)
PLAIN(Mprobe, mprobe, .shape = BLOCKS, .kind = RECEIVE, .tag = 1, .comm = 2)
PLAIN(Iprobe, iprobe, .shape = PEEKS, .kind = PROBE, .tag = 1, .comm = 2, .flag = 3)
PLAIN(Improbe, improbe, .shape = PEEKS, .kind = RECEIVE, .tag = 1, .comm = 2, .flag = 3)

PLAIN(Start, start, .shape = ACTIVATES)
PLAIN(Startall, startall, .shape = ACTIVATES, .has_request_array = 1)
PLAIN(Wait, wait, .shape = AWAITS_ALL)
PLAIN(Test, test, .shape = AWAITS_ALL, .flag = 1)
PLAIN(Waitall, waitall, .shape = AWAITS_ALL, .has_request_array = 1)
PLAIN(Testall, testall, .shape = AWAITS_ALL, .has_request_array = 1, .flag = 2)
PLAIN(Waitany, waitany, .shape = AWAITS_ANY, .has_request_array = 1)
PLAIN(Testany, testany, .shape = AWAITS_ANY, .has_request_array = 1, .flag = 3)
PLAIN(Waitsome, waitsome, .shape = AWAITS_SOME, .has_request_array = 1)
PLAIN(Testsome, testsome, .shape = AWAITS_SOME, .has_request_array = 1, .flag = 2)
PLAIN(Request_free, request_free, .shape = FREES_REQUEST)

/* A root's position of 0 means that there is none. */
#define COLLECTIVES(Name, name, root, comm_, ...) \
  COUNTED(Name, name, .shape = BLOCKS, .kind = COLLECTIVE, .peer = root, .comm = comm_, __VA_ARGS__) \
  COUNTED(I##name, i##name, .shape = STARTS, .kind = COLLECTIVE, .peer = root, .comm = comm_, .request = comm_ + 1, __VA_ARGS__)
#define REDUCTION .count = 2, .op = 4
COLLECTIVES(Barrier, barrier, 0, 0)
COLLECTIVES(Bcast, bcast, 3, 4, .count = 1)
COLLECTIVES(Reduce, reduce, 5, 6, REDUCTION)
COLLECTIVES(Gather, gather, 6, 7, .count = 1, .root_count = 4)
COLLECTIVES(Gatherv, gatherv, 7, 8)
COLLECTIVES(Scatter, scatter, 6, 7, .count = 4, .root_count = 1)
COLLECTIVES(Scatterv, scatterv, 7, 8)
COLLECTIVES(Allreduce, allreduce, 0, 5, REDUCTION)
COLLECTIVES(Allgather, allgather, 0, 6, .count = 4)
COLLECTIVES(Allgatherv, allgatherv, 0, 7)
COLLECTIVES(Alltoall, alltoall, 0, 6, .count = 4)
COLLECTIVES(Alltoallv, alltoallv, 0, 8)
COLLECTIVES(Alltoallw, alltoallw, 0, 8)
COLLECTIVES(Reduce_scatter, reduce_scatter, 0, 5)
COLLECTIVES(Reduce_scatter_block, reduce_scatter_block, 0, 5, REDUCTION)
COLLECTIVES(Scan, scan, 0, 5, REDUCTION)
COLLECTIVES(Exscan, exscan, 0, 5, REDUCTION)
COLLECTIVES(Neighbor_allgather, neighbor_allgather, 0, 6)
COLLECTIVES(Neighbor_allgatherv, neighbor_allgatherv, 0, 7)
COLLECTIVES(Neighbor_alltoall, neighbor_alltoall, 0, 6)
COLLECTIVES(Neighbor_alltoallv, neighbor_alltoallv, 0, 8)
COLLECTIVES(Neighbor_alltoallw, neighbor_alltoallw, 0, 8)

/* The parent is the first argument, unless `comm` says otherwise. */
#define COMM_CONSTRUCTOR(Name, name, kind_, made_) PLAIN(Name, name, .shape = BLOCKS, .kind = kind_, .made = made_)
PLAIN(Comm_dup, comm_dup, .shape = BLOCKS, .kind = COLLECTIVE, .made = 1, .copies_comm = 1)
PLAIN(Comm_dup_with_info, comm_dup_with_info, .shape = BLOCKS, .kind = COLLECTIVE, .made = 2, .copies_comm = 1)
PLAIN(Comm_idup, comm_idup, .shape = STARTS, .kind = COLLECTIVE, .made = 1, .copies_comm = 1, .request = 2)
COMM_CONSTRUCTOR(Comm_split, comm_split, COLLECTIVE, 3)
COMM_CONSTRUCTOR(Comm_split_type, comm_split_type, COLLECTIVE, 4)
COMM_CONSTRUCTOR(Comm_create, comm_create, COLLECTIVE, 2)
COMM_CONSTRUCTOR(Cart_create, cart_create, COLLECTIVE, 5)
COMM_CONSTRUCTOR(Cart_sub, cart_sub, COLLECTIVE, 2)
COMM_CONSTRUCTOR(Graph_create, graph_create, COLLECTIVE, 5)
COMM_CONSTRUCTOR(Dist_graph_create, dist_graph_create, COLLECTIVE, 8)
COMM_CONSTRUCTOR(Dist_graph_create_adjacent, dist_graph_create_adjacent, COLLECTIVE, 9)
COMM_CONSTRUCTOR(Intercomm_merge, intercomm_merge, COLLECTIVE, 2)
PLAIN(Comm_create_group, comm_create_group, .shape = GATHERS_GROUP, .tag = 2, .made = 3)
PLAIN(Intercomm_create, intercomm_create, .shape = JOINS_GROUPS, .peer = 1, .tag = 4, .made = 5)
PLAIN(Comm_free, comm_free, .shape = FREES_COMM)
PLAIN(Comm_disconnect, comm_disconnect, .shape = FREES_COMM)

/* For the order of their collective calls, windows and files count as communicators. */
#define ORDERED(Name, name, ...) COUNTED(Name, name, .kind = COLLECTIVE, __VA_ARGS__)
#define OBJECT_CONSTRUCTOR(Name, name, comm_, made_) ORDERED(Name, name, .shape = BLOCKS, .comm = comm_, .made = made_, .copies_comm = 1)
OBJECT_CONSTRUCTOR(Win_create, win_create, 4, 5)
OBJECT_CONSTRUCTOR(Win_allocate, win_allocate, 3, 5)
OBJECT_CONSTRUCTOR(Win_allocate_shared, win_allocate_shared, 3, 5)
OBJECT_CONSTRUCTOR(Win_create_dynamic, win_create_dynamic, 1, 2)
OBJECT_CONSTRUCTOR(File_open, file_open, 0, 4)
ORDERED(Win_fence, win_fence, .shape = BLOCKS, .comm = 1)
#define FILE_CALL(name) ORDERED(File_##name, file_##name, .shape = BLOCKS)
#define FILE_TRANSFERS(way) \
  FILE_CALL(way##_all) \
  FILE_CALL(way##_all_begin) \
  FILE_CALL(way##_all_end) \
  FILE_CALL(way##_at_all) \
  FILE_CALL(way##_at_all_begin) \
  FILE_CALL(way##_at_all_end) \
  FILE_CALL(way##_ordered) \
  FILE_CALL(way##_ordered_begin) \
  FILE_CALL(way##_ordered_end) \
  ORDERED(File_i##way##_all, file_i##way##_all, .shape = STARTS, .request = 4) \
  ORDERED(File_i##way##_at_all, file_i##way##_at_all, .shape = STARTS, .request = 5)
FILE_TRANSFERS(read)
FILE_TRANSFERS(write)
FILE_CALL(set_view)
FILE_CALL(set_size)
FILE_CALL(set_info)
FILE_CALL(set_atomicity)
FILE_CALL(preallocate)
FILE_CALL(seek_shared)
FILE_CALL(sync)
ORDERED(Win_free, win_free, .shape = FREES_COMM)
ORDERED(File_close, file_close, .shape = FREES_COMM)

PLAIN(Win_lock, win_lock, .shape = LOCKS, .peer = 1, .comm = 3)
PLAIN(Win_lock_all, win_lock_all, .shape = LOCKS, .comm = 1, .has_all_targets = 1)
PLAIN(Win_flush, win_flush, .shape = FLUSHES, .comm = 1)
PLAIN(Win_flush_local, win_flush_local, .shape = FLUSHES, .comm = 1)
PLAIN(Win_flush_all, win_flush_all, .shape = FLUSHES, .has_all_targets = 1)
PLAIN(Win_flush_local_all, win_flush_local_all, .shape = FLUSHES, .has_all_targets = 1)
PLAIN(Win_unlock, win_unlock, .shape = UNLOCKS, .comm = 1)
PLAIN(Win_unlock_all, win_unlock_all, .shape = UNLOCKS, .has_all_targets = 1)

PLAIN(Init, init, .shape = INITIALIZES)
PLAIN(Init_thread, init_thread, .shape = INITIALIZES)
PLAIN(Finalize, finalize, .shape = FINALIZES)
