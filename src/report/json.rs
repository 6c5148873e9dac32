//! Replies and events as JSON Lines. The field names are a contract: add, but never rename or remove.

use serde_json::{Value as Json, json};

use crate::model::{
    Body, BreakKind, Breakpoint, CallKind, Cause, Diagnosis, Difference, Event, Frame, Given, Group, HitDetail,
    Holders, Number, OutsideWait, Pending, RankSet, Regrouping, Reply, Statistics, Stream, TaskName, ToldFinding,
    TransferKind, Value, Variable, WaitFor,
};

pub fn reply(reply: &Reply) -> String {
    let skipped = (!reply.skipped.is_empty()).then(|| {
        let ranks: RankSet = reply.skipped.iter().map(|(_, ranks)| ranks).sum();
        let reasons = each(&reply.skipped, |why| json!({"reason": why}));
        json!({"skipped": ranks.to_string(), "skipped_groups": reasons})
    });
    let head = json!({"command": reply.command, "ok": reply.error.is_none(), "error": reply.error});
    finish(merged([head, body(&reply.body), skipped.unwrap_or_default()]))
}

/// `None` for an event that JSON Lines do not carry.
pub fn event(event: &Event) -> Option<String> {
    Some(finish(match event {
        Event::Progress(_) => return None,
        Event::Ready(job) => json!({
            "event": "ready", "version": 1, "size": job.size, "hosts": job.hosts, "via": job.via,
            "job": job.slurm_id, "program": job.program,
        }),
        Event::Output(output) => {
            let stream = if output.stream == Stream::Stdout { "stdout" } else { "stderr" };
            json!({"event": "output", "rank": output.rank, "stream": stream, "text": output.text})
        }
        Event::Stopped { ranks: set, breakpoint, detail } => {
            let detail = detail.as_ref().map(|detail| match detail {
                HitDetail::Change(old, new) => json!({"old": old, "new": new}),
                HitDetail::Operation(text) => json!({"operation": text}),
            });
            merged([
                json!({"event": "stopped", "ranks": ranks(set), "breakpoint": breakpoint}),
                detail.unwrap_or_default(),
            ])
        }
        Event::Finding(told) => merged([json!({"event": "finding"}), finding(told)]),
        Event::Trace { breakpoint, ranks: set, values } => {
            json!({"event": "trace", "breakpoint": breakpoint, "ranks": ranks(set), "values": values.iter().cloned().collect::<Json>()})
        }
        Event::Warning { ranks: set, text } => json!({"event": "warning", "ranks": ranks(set), "text": text}),
        Event::Diagnosis(why) => merged([json!({"command": "why", "ok": true}), diagnosis(why)]),
        Event::Exit { launcher_status } => json!({"event": "exit", "launcher_status": launcher_status}),
    }))
}

fn body(body: &Body) -> Json {
    match body {
        Body::Done | Body::Names(_) | Body::Members(..) => Json::Null,
        Body::Edit(place) => merged([frame(place), json!({"path": place.path})]),
        Body::Matches(matches, total) => json!({
            "count": total, "matches": all(matches, |(place, text)| json!({"file": place.file, "line": place.line, "text": text})),
        }),
        Body::Text(text) | Body::Note(text) => json!({"text": text}),
        Body::Groups { reason, groups, aftermath } => json!({
            "reason": reason.map(|reason| reason.name()), "groups": all(groups, group), "why": aftermath.deadlock.as_deref().map(diagnosis),
            "difference": aftermath.difference.as_deref().map(difference),
            "regroupings": any(&aftermath.regroupings, regrouping), "displays": any(&aftermath.displays, variable),
        }),
        Body::Set(name, ranks) => json!({"name": name, "ranks": ranks.to_string()}),
        Body::Sets(sets) => json!({"sets": each(sets, |name| json!({"name": name}))}),
        Body::Statistics(numbers) => statistics(numbers),
        Body::Grid(grid) => json!({
            "plane": grid.plane(), "rank": grid.rank, "shape": all(&grid.axes, |(.., count)| json!(count)),
            "rows": all(&grid.table, |row| all(row, |number| if number.0.is_finite() { json!(number.0) } else { json!(number.to_string()) })),
        }),
        Body::Threads(rows) => json!({"threads": each(rows, |row| {
            merged([json!({"thread": row.number, "current": row.is_chosen, "mpi_call": row.mpi_call}), frame(&row.frame)])
        })}),
        Body::Diagnosis(why) => diagnosis(why),
        Body::Profile(profile) => super::profile::json(profile),
        Body::Queues(operations) => json!({"operations": all(operations, operation)}),
        Body::Focus(ranks) | Body::Expected(ranks) => json!({"ranks": ranks.to_string()}),
        Body::Breakpoint(one) => breakpoint(one),
        Body::Breakpoints(list) => json!({"breakpoints": all(list, breakpoint)}),
        Body::Stacks { stacks, pause } => json!({
            "groups": each(stacks, |stack| json!({"frames": all(&stack.frames, frame), "cut": stack.cut.then_some(true)})),
            "longest_pause_ms": pause.map(|pause| pause.as_micros() as f64 / 1e3),
        }),
        Body::Frames(frames) => {
            json!({"groups": each(frames, |(number, chosen)| merged([json!({"frame": number}), frame(chosen)]))})
        }
        Body::Listing(listing) => {
            let line = |(number, (text, groups)): (u32, &(String, Vec<Group>))| json!({"line": number, "text": text, "ranks": ranks(&groups.iter().map(|group| &group.ranks).sum())});
            json!({"file": listing.frame.file, "lines": (listing.first_line..).zip(&listing.lines).map(line).collect::<Json>()})
        }
        Body::Values(list) => json!({"groups": values(list, "value")}),
        Body::GdbOutput(list) => json!({"groups": values(list, "output")}),
        Body::Variables(list) => json!({"variables": all(list, variable)}),
        Body::Checks(checks) => json!({"checks": all(checks, |check| json!({
            "check": check.name, "status": check.health.name(), "hosts": check.hosts,
            "detail": check.detail, "remedy": check.remedy,
        }))}),
        Body::Processes(rows) => json!({"processes": rows}),
    }
}

fn ranks(ranks: &RankSet) -> Option<String> {
    (!ranks.is_empty()).then(|| ranks.to_string())
}

fn variable(variable: &Variable) -> Json {
    json!({"name": variable.name, "expression": variable.expression, "groups": values(&variable.values, "value")})
}

fn diagnosis(diagnosis: &Diagnosis) -> Json {
    let wait = |row: &WaitFor| {
        let kind = CallKind::of(&row.name).unwrap_or(CallKind::Mpi);
        let (mpi_call, call) =
            if kind == CallKind::Mpi { (Some(&row.name), row.call.as_ref()) } else { (None, Some(&row.name)) };
        let head = json!({
            "ranks": ranks(&row.ranks), "kind": if row.kind.locks() { "lock" } else { kind.name() },
            "holder": row.kind.locks().then(|| row.waits_for.named()), "mpi_call": mpi_call, "waits_for": ranks(&row.waits_for),
            "any": row.any.then_some(true), "offset": row.offset, "tag": row.tag, "comm": row.comm, "seconds": row.seconds,
        });
        merged([head, row.place.as_ref().map(frame).unwrap_or_default(), json!({"call": call})])
    };
    let outside = |row: &OutsideWait| {
        let task = match &row.task {
            TaskName::Thread(number) => json!({"thread": number}),
            TaskName::Child { command, stack, .. } => json!({"child": command, "frames": any(stack, frame)}),
        };
        let head = json!({"ranks": ranks(&row.ranks), "kind": row.kind, "holder": row.holder, "waits_for": ranks(&row.waits_for)});
        merged([
            head,
            task,
            row.place.as_ref().map(frame).unwrap_or_default(),
            json!({"call": row.call, "path": row.path}),
        ])
    };
    let waits: Json = diagnosis.waits.iter().map(wait).chain(diagnosis.outside_waits.iter().map(outside)).collect();
    let head = json!({
        "verdict": diagnosis.verdict.name(), "evidence": diagnosis.evidence.name(), "suspects": ranks(&diagnosis.suspects),
        "explanation": diagnosis.explanation, "waits": waits, "behind": ranks(&diagnosis.behind), "seconds": diagnosis.seconds,
        "findings": all(&diagnosis.findings, finding), "variables": any(&diagnosis.variables, variable),
    });
    merged([head, diagnosis.place.as_ref().map(frame).unwrap_or_default()])
}

fn finding(finding: &ToldFinding) -> Json {
    let head = json!({"kind": finding.kind, "ranks": ranks(&finding.ranks), "text": finding.text});
    merged([head, finding.place.as_ref().map(frame).unwrap_or_default()])
}

fn difference(Difference { ranks, breakpoint, expression, hit, expected, got }: &Difference) -> Json {
    json!({"ranks": ranks.to_string(), "breakpoint": breakpoint, "expression": expression, "hit": hit, "expected": expected, "got": got})
}

fn regrouping(regrouping: &Regrouping) -> Json {
    match regrouping {
        Regrouping::Split { at, parts } => {
            merged([json!({"kind": "split"}), frame(at), json!({"groups": each(parts, frame)})])
        }
        Regrouping::Rejoin { at, parts } => merged([
            json!({"kind": "rejoin"}),
            frame(at),
            json!({"groups": all(parts, |part| json!({"ranks": ranks(part)}))}),
        ]),
    }
}

fn statistics(statistics: &Statistics) -> Json {
    fn held<T>(name: &str, holders: Option<&Holders<T>>, value: Json) -> Json {
        let index = holders.and_then(|holders| match &holders.index.subscripts[..] {
            [] => None,
            [only] => Some(json!(only)),
            several => Some(json!(several)),
        });
        json!({name: value, format!("{name}_ranks"): holders.map(|holders| holders.ranks.to_string()), format!("{name}_index"): index})
    }
    let extreme = |name: &str, holders: &Option<Holders<Number>>| {
        held(name, holders.as_ref(), json!(holders.as_ref().map(|holders| holders.value.0)))
    };
    let oddity = |name: &str, holders: &Option<Holders<u64>>| {
        held(name, holders.as_ref(), json!(holders.as_ref().map_or(0, |holders| holders.value)))
    };
    let Statistics { count, min, max, mean, sum, nan, inf } = statistics;
    merged([
        json!({"count": count}),
        extreme("min", min),
        extreme("max", max),
        json!({"mean": mean.map(|mean| mean.0), "sum": sum.0}),
        oddity("nan", nan),
        oddity("inf", inf),
    ])
}

fn operation(operation: &Pending) -> Json {
    let Pending { rank, kind, mpi_call, site, peer, tag, comm, matched } = operation;
    let is_collective = *kind == TransferKind::Collective;
    let head = json!({
        "rank": rank, "kind": kind.name(), (if is_collective { "root" } else { "peer" }): peer.value(),
        "any": (*peer == Given::Any && !is_collective).then_some(true), "tag": tag, "comm": comm, "mpi_call": mpi_call, "matched": matched,
    });
    merged([head, site.as_ref().map(frame).unwrap_or_default()])
}

fn group(group: &Group) -> Json {
    let place = &group.place;
    let cause = place.cause.as_ref().map(|cause| match cause {
        Cause::Signal(signal) => json!({"signal": signal}),
        Cause::Code(code) => json!({"code": code}),
        Cause::Other(cause) => json!({"cause": cause}),
    });
    merged([
        json!({"ranks": group.ranks.to_string(), "state": place.state.name()}),
        place.frame().map(frame).unwrap_or_default(),
        cause.unwrap_or_default(),
        json!({"call": place.call, "mpi_call": place.mpi_call, "diverged": group.diverged}),
    ])
}

fn frame(frame: &Frame) -> Json {
    json!({
        "function": frame.function, "file": frame.file, "line": frame.line, "language": frame.is_python.then_some("python"),
        "library": frame.library, "call": frame.call,
    })
}

fn breakpoint(breakpoint: &Breakpoint) -> Json {
    let Breakpoint { number, request, enabled, ranks, hits, tested, resolved } = breakpoint;
    let (kind, traced) = match &request.kind {
        BreakKind::Plain | BreakKind::Once => ("break", None),
        BreakKind::Watch => ("watch", None),
        BreakKind::ReadWatch => ("rwatch", None),
        BreakKind::AccessWatch => ("awatch", None),
        BreakKind::Throw | BreakKind::FloatError => ("catch", None),
        BreakKind::Trace(expressions) => ("trace", Some(expressions)),
    };
    let head = json!({
        "breakpoint": number, "ranks": ranks.to_string(), "kind": kind, "location": request.location, "condition": request.condition,
        "expressions": traced, "stop_all": request.stops_all.then_some(true), "enabled": enabled,
        "temporary": request.kind == BreakKind::Once, "pending": breakpoint.is_pending(), "hits": hits, "tested": request.condition.as_ref().map(|_| tested),
    });
    merged([head, resolved.as_ref().map(frame).unwrap_or_default()])
}

fn values(values: &[(Value, RankSet)], key: &str) -> Json {
    each(values, |value| match value {
        Ok(text) => json!({key: text}),
        Err(error) => json!({"error": error}),
    })
}

fn all<T>(items: &[T], object: impl Fn(&T) -> Json) -> Json {
    items.iter().map(object).collect()
}

/// Left out if there are none.
fn any<T>(items: &[T], object: impl Fn(&T) -> Json) -> Option<Json> {
    (!items.is_empty()).then(|| all(items, object))
}

/// One object for each entry, led by its rank set.
fn each<T>(entries: &[(T, RankSet)], object: impl Fn(&T) -> Json) -> Json {
    all(entries, |(value, ranks)| merged([json!({"ranks": ranks.to_string()}), object(value)]))
}

fn merged<const N: usize>(objects: [Json; N]) -> Json {
    let fields =
        objects.into_iter().filter_map(|object| if let Json::Object(fields) = object { Some(fields) } else { None });
    Json::Object(fields.flatten().collect())
}

fn finish(json: Json) -> String {
    without_nulls(json).to_string()
}

/// Absent values are left out.
pub fn without_nulls(mut json: Json) -> Json {
    fn prune(json: &mut Json) {
        match json {
            Json::Array(items) => items.iter_mut().for_each(prune),
            Json::Object(fields) => {
                fields.retain(|_, value| !value.is_null());
                fields.values_mut().for_each(prune);
            }
            _ => {}
        }
    }
    prune(&mut json);
    json
}
