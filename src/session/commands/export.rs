//! `export`: writes each rank's array into a file where the front end runs.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::execution::Execution;
use crate::model::{Body, Rank, RankSet, State};
use crate::transport::Contact;
use crate::wire::rank_requests::{ArrayFormat, Export};

const RANK: &str = "{rank}";

pub async fn export(execution: &mut Execution<'_>, expression: &str, path: &Path) -> Result<Body, String> {
    let (name, focus) = (path.to_string_lossy(), execution.focus.clone());
    let format = match path.extension().map(|ending| ending.to_ascii_lowercase()) {
        Some(ending) if ending == "npy" => ArrayFormat::Npy,
        Some(ending) if ending == "csv" => ArrayFormat::Csv,
        _ => {
            return Err(format!(
                "the name of the file must end in .npy or .csv, as in: export {expression} data-{RANK}.npy"
            ));
        }
    };
    if focus.len() > 1 && !name.contains(RANK) {
        return Err(format!(
            "{} would write one file; put {RANK} into its name, or choose one rank with `on`",
            focus.named()
        ));
    }
    // Its array would change between two parts.
    let running = &focus & &execution.session.ranks.in_state(State::Running);
    execution.skipped.add("it is running; interrupt it first".to_owned(), &running);
    let mut written = RankSet::default();
    for rank in (&focus - &running).iter() {
        let path = PathBuf::from(name.replace(RANK, &rank.to_string()));
        execution.session.notices.progress(format!("writing {}", path.display()));
        let outcome =
            write(execution, rank, Export { expression: expression.to_owned(), format, first: 0 }, &path).await;
        execution.session.notices.progress(String::new());
        if outcome.map_err(|error| format!("cannot write {}: {}", path.display(), error.kind()))? {
            written |= &RankSet::one(rank);
        }
    }
    match written.first() {
        None => Err(execution.why_nobody()),
        Some(rank) if written.len() == 1 => Ok(Body::Note(format!("wrote {}", name.replace(RANK, &rank.to_string())))),
        Some(_) => Ok(Body::Note(format!("wrote {name} for {}", written.named()))),
    }
}

/// False if the rank has refused. An earlier file then stays as it was.
async fn write(execution: &mut Execution<'_>, rank: Rank, mut request: Export, path: &Path) -> std::io::Result<bool> {
    let folder = std::path::absolute(path)?.with_file_name("");
    let mut file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
    while let Some((part, _)) = execution.ask_quietly(&RankSet::one(rank), request.clone()).await.answers.pop() {
        file.write_all(&part.bytes)?;
        match part.next {
            Some(next) => request.first = next,
            None => return Ok(file.persist(path).map(|_| true)?),
        }
    }
    Ok(false)
}
