//! The blocking calls whose arguments pdbg reads, with their parameters as far as those matter.

const SEND: &str = "buf count datatype dest tag comm";
const ROOTED: &str = "sendbuf count sendtype recvbuf recvcount recvtype root comm";
const REDUCES: &str = "sendbuf recvbuf count datatype op comm";
const EXCHANGES: &str = "sendbuf count sendtype recvbuf recvcount recvtype comm";
const EXCHANGES_VECTORS: &str = "sendbuf sendcounts sdispls sendtype recvbuf recvcounts rdispls recvtype comm";

pub fn parameters(call: &str) -> Option<&'static str> {
    Some(match call.strip_prefix("MPI_")? {
        "Send" | "Ssend" | "Rsend" | "Bsend" => SEND,
        "Recv" => "buf count datatype source tag comm",
        "Probe" | "Mprobe" => "source tag comm",
        "Sendrecv" => "sendbuf count sendtype dest sendtag recvbuf recvcount recvtype source recvtag comm",
        "Sendrecv_replace" => "buf count datatype dest sendtag source recvtag comm",
        "Barrier" | "Comm_dup" | "Comm_split" | "Comm_split_type" | "Comm_create" | "Cart_create" | "Cart_sub" => {
            "comm"
        }
        "Bcast" => "buffer count datatype root comm",
        "Reduce" => "sendbuf recvbuf count datatype op root comm",
        "Gather" | "Scatter" => ROOTED,
        "Gatherv" => "sendbuf count sendtype recvbuf recvcounts displs recvtype root comm",
        "Scatterv" => "sendbuf sendcounts displs sendtype recvbuf count recvtype root comm",
        "Allreduce" | "Scan" | "Exscan" | "Reduce_scatter_block" => REDUCES,
        "Reduce_scatter" => "sendbuf recvbuf recvcounts datatype op comm",
        "Allgather" | "Alltoall" => EXCHANGES,
        "Allgatherv" => "sendbuf count sendtype recvbuf recvcounts displs recvtype comm",
        "Alltoallv" | "Alltoallw" => EXCHANGES_VECTORS,
        _ => return None,
    })
}

/// The position of the flag that a polling call sets.
pub fn flag_position(call: &str) -> Option<usize> {
    match call {
        "MPI_Test" => Some(1),
        "MPI_Testall" => Some(2),
        "MPI_Testany" | "MPI_Iprobe" | "MPI_Improbe" => Some(3),
        _ => None,
    }
}

pub fn copies_communicator(call: &str) -> bool {
    call.starts_with("MPI_Comm_dup") || call.starts_with("MPI_Comm_idup")
}

pub fn makes_communicator(call: &str) -> bool {
    const STARTS: &[&str] = &[
        "Comm_split",
        "Comm_create",
        "Comm_spawn",
        "Comm_accept",
        "Comm_connect",
        "Comm_join",
        "Comm_get_parent",
        "Cart_create",
        "Graph_create",
        "Dist_graph_create",
        "Intercomm_",
    ];
    let is_other = call.ends_with("_keyval") || call.ends_with("_errhandler");
    !is_other && STARTS.iter().any(|start| call.trim_start_matches("MPI_").starts_with(start))
}

/// Of the calls without `parameters`: whether it is a collective on the communicator that its messages are on.
pub fn is_other_collective(call: &str) -> bool {
    let name = call.trim_start_matches("MPI_");
    let is_local_to_file = name.starts_with("File_read") || name.starts_with("File_write");
    (name.starts_with("File_") && (!is_local_to_file || name.contains("_all") || name.contains("_ordered")))
        || [
            "Win_create",
            "Win_allocate",
            "Win_fence",
            "Win_free",
            "Neighbor_",
            "Graph_create",
            "Dist_graph_create",
            "Comm_dup",
        ]
        .iter()
        .any(|start| name.starts_with(start))
}

/// Whether its ranks are no communicator, so that only its own messages tell whom it waits for.
pub fn meets_by_messages(call: &str) -> bool {
    call == "MPI_Intercomm_create" || call == "MPI_Comm_create_group"
}

/// Whether it can leave a message on its way when it returns.
pub fn starts_message(call: &str) -> bool {
    ["MPI_Isend", "MPI_Issend", "MPI_Irsend", "MPI_Ibsend", "MPI_Bsend", "MPI_Irecv", "MPI_Start"]
        .iter()
        .any(|start| call.starts_with(start))
}
