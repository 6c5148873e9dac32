//! Source files: finds them here or on a node, and lists them with the ranks on each line.

use std::io;
use std::path::Path;
use std::sync::Arc;

use crate::model::{Body, Frame, Group, Listing, Names, RankSet, count};
use crate::session::asking::{ask_nodes, ask_one_node, ask_ranks};
use crate::session::saved;
use crate::session::state::Session;
use crate::system;
use crate::transport::Contact;
use crate::wire::HEARTBEAT;
use crate::wire::node_requests::{BuildTime, ProgramNames, ReadSource};
use crate::wire::rank_requests::Resolve;

const LINES: u32 = 10;

/// The text of the frame's file: from the rank's container, this host, a node, or the working folder.
pub async fn source(session: &mut Session, frame: &Frame) -> Result<Arc<str>, String> {
    let path =
        frame.path.as_ref().ok_or_else(|| format!("{} has no line information; compile it with -g", frame.function))?;
    if let Some(text) = session.source_files.get(path) {
        return Ok(text);
    }
    let moved = session.options.source_map.apply(path);
    let mut text = if session.job.is_in_container() {
        from_a_node(session, &moved).await
    } else {
        Err(io::ErrorKind::NotFound.into())
    };
    if text.is_err() {
        text = read_here(session, &moved).await;
        if text.is_ok() && !frame.is_python {
            warn_if_newer(session, path).await;
        } else if text.is_err() && !session.job.is_in_container() {
            text = from_a_node(session, &moved).await.or(text);
        }
    }
    if session.is_cancelled() {
        return Err("interrupted".to_owned());
    }
    let recorded = frame.file.as_deref().map(Path::new);
    for nearby in recorded.into_iter().chain(Path::new(path).file_name().map(Path::new)) {
        if text.is_err() {
            text = read_here(session, nearby).await.or(text);
        }
    }
    let text: Arc<str> = text
        .map_err(|error| {
            format!(
                "cannot read the source {path}: {error}; start pdbg in the folder that holds it, or give --source-map OLD=NEW"
            )
        })?
        .into();
    session.source_files.keep(path.clone(), text.clone());
    Ok(text)
}

async fn read_here(session: &mut Session, path: &Path) -> io::Result<String> {
    let mut reading = std::pin::pin!(system::read_source(path));
    if let Ok(text) = tokio::time::timeout(HEARTBEAT, &mut reading).await {
        return text;
    }
    session.notices.progress(format!("pdbg waits for the file system ({})", path.display()));
    let text = session.pump_during(reading).await.map_err(io::Error::other);
    session.notices.progress(String::new());
    text?
}

async fn from_a_node(session: &mut Session, path: &Path) -> io::Result<String> {
    const NODES: usize = 8;
    let (request, mut turns) =
        (ReadSource { key: session.job.key(), path: path.to_string_lossy().into_owned() }, 0..NODES);
    let replies = ask_nodes(session, request, |node| !node.ranks.is_empty() && turns.next().is_some()).await;
    let text = replies.answers.into_iter().find_map(|(_, text)| text);
    text.ok_or(io::ErrorKind::NotFound.into())
}

pub async fn is_newer_than_program(session: &mut Session, path: &str) -> bool {
    let source = session.options.source_map.apply(path);
    ask_one_node(session, BuildTime {}).await.flatten().is_some_and(|built| system::is_newer(&source, built))
}

async fn warn_if_newer(session: &mut Session, path: &str) {
    if is_newer_than_program(session, path).await {
        let name = Path::new(path).file_name().unwrap_or_default().display();
        session
            .notices
            .warn(format!("{name} is newer than the program, so its lines may not be those that run; build again"));
    }
}

/// The chosen frame of the largest group of `focus` that has one.
pub fn current_frame(session: &Session, focus: &RankSet) -> Option<Frame> {
    let mut groups = session.groups(focus);
    groups.sort_by_key(|group| group.diverged);
    groups.iter().find_map(Group::selected_frame).cloned()
}

/// gdb reads a bare line number in a file of its own choice. The user means the one on show.
pub fn qualified(session: &Session, focus: &RankSet, location: String) -> String {
    match (location.parse(), current_frame(session, focus).and_then(|frame| frame.path)) {
        (Ok(line), Some(path)) => Frame::gdb_location(&path, line),
        _ => location,
    }
}

async fn resolve(session: &mut Session, focus: &RankSet, location: String) -> Result<Frame, String> {
    let candidates = if session.source.snapshot().is_some() { focus.clone() } else { focus & &session.ranks.alive() };
    let rank = candidates.first().ok_or("no rank of the focus is left to look that up")?;
    let mut resolved = ask_ranks(session, &RankSet::one(rank), Resolve { location }).await;
    let why = resolved
        .failures
        .into_iter()
        .next()
        .map_or("that is in a library that is not loaded yet".to_owned(), |(why, _)| why);
    Ok(resolved.answers.pop().ok_or(why)?.0)
}

/// The program's files and functions.
pub async fn names(session: &mut Session) -> Result<Names, String> {
    let names = match session.source.snapshot() {
        Some(snapshot) => Some(saved::names(snapshot)),
        None => ask_one_node(session, ProgramNames {}).await,
    };
    let mut names = names.ok_or("no node can tell the program's names")?;
    let on_stacks = session.ranks.statuses().iter().flat_map(|(status, _)| &status.place.stack.frames);
    for frame in on_stacks.filter(|frame| frame.is_python) {
        if !names.files.iter().any(|known| known.path == frame.path) {
            names.files.push(Frame { function: Frame::PYTHON_MODULE.to_owned(), line: Some(1), ..frame.clone() });
        }
    }
    Ok(names)
}

/// Without a capital in `text`, letter case does not count.
pub async fn search(session: &mut Session, text: &str) -> Result<Body, String> {
    const SHOWN: usize = 200;
    let names = names(session).await?;
    let fold = |line: &str| if text.contains(char::is_uppercase) { line.to_owned() } else { line.to_lowercase() };
    let (mut matches, mut total, mut unread) = (Vec::new(), 0, Vec::new());
    for file in names.files {
        match source(session, &file).await {
            _ if session.is_cancelled() => return Err("interrupted".to_owned()),
            Err(why) => unread.push(why),
            Ok(source) => {
                for (number, line) in (1..).zip(source.lines()).filter(|(_, line)| fold(line).contains(text)) {
                    total += 1;
                    matches.extend(
                        (matches.len() < SHOWN)
                            .then(|| (Frame { line: Some(number), ..file.clone() }, line.trim().to_owned())),
                    );
                }
            }
        }
    }
    if let Some(first) = unread.first() {
        session.notices.warn(format!("the search leaves out {}: {first}", count(unread.len() as u64, "file")));
    }
    Ok(Body::Matches(matches, total))
}

/// The place, with the path at which this host has its file.
pub async fn edit(session: &mut Session, focus: &RankSet, location: Option<&str>) -> Result<Body, String> {
    let frame = frame_at(session, focus, location).await?;
    let path =
        session.options.source_map.apply(frame.path.as_deref().ok_or("that place has no source; compile it with -g")?);
    match read_here(session, &path).await {
        Ok(_) => Ok(Body::Edit(Frame { path: Some(path.display().to_string()), ..frame })),
        Err(error) => Err(format!("cannot read {} on this host: {error}; give --source-map OLD=NEW", path.display())),
    }
}

/// `location` is `LINE`, `FILE:LINE` or `FUNCTION`.
async fn frame_at(session: &mut Session, focus: &RankSet, location: Option<&str>) -> Result<Frame, String> {
    let current = current_frame(session, focus).ok_or("the focus is not in your code; name a place, as in FILE:LINE");
    let Some(location) = location else { return Ok(current?) };
    let (file, line) = location.rsplit_once(':').unwrap_or(("", location));
    Ok(match line.parse().ok() {
        line @ Some(_) if file.is_empty() => Frame { line, ..current? },
        line @ Some(_) => {
            // gdb knows no header without code, and from version 16 on no first line without code.
            let files = names(session).await.unwrap_or_default().files;
            let is_meant = |known: &Frame| {
                known.path.as_deref().is_some_and(|path| Path::new(path).ends_with(file.trim_matches(['"', '\''])))
            };
            match files.into_iter().find(is_meant) {
                Some(known) => Frame { line, ..known },
                None => Frame { line, ..resolve(session, focus, location.to_owned()).await? },
            }
        }
        None => resolve(session, focus, location.to_owned()).await?,
    })
}

/// The location may be followed by `,LAST`.
pub async fn list(session: &mut Session, focus: &RankSet, location: Option<String>) -> Result<Listing, String> {
    let (location, last) = match location.as_deref().and_then(|text| text.rsplit_once(',')) {
        Some((start, last)) if last.trim().parse::<u32>().is_ok() => {
            (Some(start.trim()), last.trim().parse::<u32>().ok())
        }
        _ => (location.as_deref(), None),
    };
    let frame = match session.source_files.continuation().filter(|_| location.is_none()) {
        Some(next) => next.clone(),
        None => frame_at(session, focus, location).await?,
    };
    let text = source(session, &frame).await?;
    let (file, path, line) =
        (frame.file.clone().unwrap_or_default(), frame.path.as_deref().unwrap_or_default(), frame.line.unwrap_or(1));
    let first_line = if last.is_some() { line } else { line.saturating_sub(LINES / 2) }.max(1);
    let last = last.unwrap_or(first_line.saturating_add(LINES - 1));
    let groups = session.groups(focus);
    let on_line = |number: u32| {
        groups
            .iter()
            .filter(|group| group.selected_frame().is_some_and(|frame| frame.is_at(path, number)))
            .cloned()
            .collect()
    };
    let numbered = (first_line..=last).zip(text.lines().skip(first_line as usize - 1));
    let lines: Vec<(String, Vec<Group>)> = numbered.map(|(number, text)| (text.to_owned(), on_line(number))).collect();
    if lines.is_empty() {
        return Err(format!("there is nothing to list there: {file} has {} lines", text.lines().count()));
    }
    session
        .source_files
        .set_continuation(Some(Frame { line: Some(last.saturating_add(1 + LINES / 2)), ..frame.clone() }));
    Ok(Listing { frame, first_line, lines })
}
