//! The session against agents that say what each test tells them to, over the real channel and framing.

use futures_util::{FutureExt, StreamExt, stream};
use tokio::io::{AsyncBufReadExt, BufReader, DuplexStream};
use tokio::sync::mpsc;

use super::handle::{Handle, Notice};
use super::main_loop::serve;
use super::nodes::WRONG_ANSWER;
use super::options::Options;
use super::ranks::Ranks;
use super::state::Session;
use crate::command;
use crate::job::Host;
use crate::model::{Activity, Body, Event, RankPlace, RankSet, RankStatus, Reply, State, Value};
use crate::transport::{self, Channel, Way};
use crate::wire::node_requests::AskRanks;
use crate::wire::rank_requests::Delete;
use crate::wire::{self, Decoder, Effect, FromAgent, Greeting, Hit, NodeAnswer, NodeQuery, RankAnswer, RankAnswers};
use crate::wire::{RankQuery, ToAgent};

/// Of a node with one stopped rank.
struct Agent {
    ranks: RankSet,
    input: BufReader<DuplexStream>,
    output: mpsc::UnboundedSender<Vec<u8>>,
    heartbeat: tokio::task::JoinHandle<()>,
}

fn stopped(ranks: &RankSet) -> Vec<(RankStatus, RankSet)> {
    vec![(
        RankStatus { has_gdb: true, ..RankStatus::new(RankPlace::bare(State::Stopped), Activity::Idle) },
        ranks.clone(),
    )]
}

impl Agent {
    async fn join(session: &mut Session, rank: u32) -> Self {
        let (host, ranks) = (format!("n{rank}"), RankSet::one(rank));
        let ((near, far), (output, mut lines)) = (tokio::io::duplex(1 << 16), mpsc::unbounded_channel::<Vec<u8>>());
        output
            .send(
                Greeting::Ready { host: host.clone(), job: None, build: session.connector.build.id.clone() }
                    .line("0")
                    .into_bytes(),
            )
            .unwrap();
        let lines = stream::poll_fn(move |context| lines.poll_recv(context)).map(Into::into).boxed();
        let channel = Channel { input: Box::new(near), output: lines, process: None, close: async {}.boxed() };
        let (node, connector) = (session.nodes.add(Host::named(host.clone())), session.connector.clone());
        let mut opened = transport::open(channel, &[(node, &host)], &connector.build, connector.deliveries()).await;
        session.nodes.link(Way::Local, opened.links.remove(0));
        session.nodes.assign([(node, ranks.clone())]);
        session.ranks.note_statuses(node, stopped(&ranks));
        let beats = output.clone();
        let heartbeat = tokio::spawn(async move {
            while beats.send(wire::encode(0, &FromAgent::Heartbeat).unwrap()).is_ok() {
                tokio::time::sleep(wire::HEARTBEAT).await;
            }
        });
        Self { ranks, input: BufReader::new(far), output, heartbeat }
    }

    fn say(&self, message: &FromAgent) {
        self.output.send(wire::encode(0, message).unwrap()).unwrap();
    }

    async fn hear(&mut self) -> ToAgent {
        loop {
            let mut line = Vec::new();
            assert_ne!(self.input.read_until(b'\n', &mut line).await.unwrap(), 0);
            match Decoder::default().push(&line).unwrap().unwrap() {
                ToAgent::Heartbeat => {}
                message => return message,
            }
        }
    }

    async fn question(&mut self) -> (u64, RankQuery) {
        match self.hear().await {
            ToAgent::Ask { id, query: NodeQuery::AskRanks(AskRanks { query, .. }) } => (id, query),
            other => panic!("{other:?}"),
        }
    }

    fn answer(&self, id: u64, answer: Option<RankAnswer>) {
        let mut answers = RankAnswers::default();
        answer.into_iter().for_each(|answer| answers.answers.add(answer, &self.ranks));
        self.say(&FromAgent::Reply { id, answer: Ok(NodeAnswer::AskRanks(answers)) });
    }

    async fn print(&mut self, value: &str) {
        let (id, _) = self.question().await;
        self.answer(id, printed(value));
    }
}

fn printed(value: &str) -> Option<RankAnswer> {
    Some(RankAnswer::Print(value.to_owned()))
}

struct User(Handle);

impl User {
    fn types(&mut self, line: &str) {
        self.0.submit(line.to_owned(), command::parse(line).unwrap().unwrap());
    }

    async fn reply(&mut self) -> Reply {
        loop {
            if let Notice::Reply(_, reply) = self.0.notice().await {
                return *reply;
            }
        }
    }

    /// As `RANKS=VALUE`, and `RANKS!REASON` for ranks without one.
    async fn values(&mut self) -> Vec<String> {
        let Reply { body: Body::Values(values), skipped, .. } = self.reply().await else { panic!("no values") };
        let text = |(value, ranks): (Value, RankSet)| {
            value.map_or_else(|why| format!("{ranks}!{why}"), |value| format!("{ranks}={value}"))
        };
        values.into_iter().chain(skipped.into_iter().map(|(why, ranks)| (Err(why), ranks))).map(text).collect()
    }
}

async fn with_two_nodes(script: impl AsyncFnOnce(&mut User, &mut Agent, &mut Agent)) {
    let (mut session, handle) = Session::new(Options::default()).unwrap();
    session.ranks = Ranks::of(RankSet::below(2));
    session.selection.set_focus(RankSet::below(2));
    let (mut first, mut second) = (Agent::join(&mut session, 0).await, Agent::join(&mut session, 1).await);
    let mut user = User(handle);
    tokio::select! {
        () = serve(&mut session) => panic!("the session has ended"),
        () = tokio::time::sleep(std::time::Duration::from_secs(120)) => panic!("the script is stuck"),
        () = script(&mut user, &mut first, &mut second) => {}
    }
}

#[tokio::test]
async fn a_late_answer_is_not_taken_for_the_next_one() {
    with_two_nodes(async |user, prompt, late| {
        user.types("print a");
        prompt.print("1").await;
        let (old, _) = late.question().await;
        user.0.interrupt();
        user.reply().await;
        user.types("print b");
        let (new, _) = late.question().await;
        late.answer(old, printed("1"));
        late.answer(new, printed("2"));
        prompt.print("2").await;
        assert_eq!(user.values().await, ["0-1=2"]);
    })
    .await;
}

#[tokio::test]
async fn answers_out_of_order_or_twice_count_once() {
    with_two_nodes(async |user, honest, liar| {
        user.types("print a");
        let (id, _) = liar.question().await;
        [(id + 1, "early"), (id, "1"), (id, "again")]
            .into_iter()
            .for_each(|(id, value)| liar.answer(id, printed(value)));
        honest.print("1").await;
        assert_eq!(user.values().await, ["0-1=1"]);
        user.types("print b");
        liar.print("2").await;
        honest.print("2").await;
        assert_eq!(user.values().await, ["0-1=2"]);
    })
    .await;
}

#[tokio::test]
async fn an_answer_of_another_kind_fails_only_its_ranks() {
    with_two_nodes(async |user, honest, liar| {
        user.types("print a");
        honest.print("1").await;
        let (id, _) = liar.question().await;
        liar.answer(id, Some(RankAnswer::Gdb("1".to_owned())));
        assert_eq!(user.values().await, ["0=1".to_owned(), format!("1!{WRONG_ANSWER}")]);
    })
    .await;
}

#[tokio::test]
async fn a_silent_node_is_lost_and_the_other_is_heard() {
    with_two_nodes(async |user, prompt, silent| {
        silent.heartbeat.abort();
        user.types("print a");
        prompt.print("1").await;
        assert_eq!(user.values().await, ["0=1", "1!lost: n1 stopped answering"]);
    })
    .await;
}

#[tokio::test]
async fn an_interrupted_break_is_taken_back_on_every_node() {
    with_two_nodes(async |user, prompt, late| {
        user.types("break solve");
        let (id, _) = prompt.question().await;
        prompt.answer(id, None);
        assert!(matches!(late.question().await, (_, RankQuery::Break(_))));
        user.0.interrupt();
        assert_eq!(user.reply().await.error.unwrap(), "interrupted; no breakpoint was set");
        for agent in [prompt, late] {
            assert!(matches!(agent.question().await, (_, RankQuery::Delete(Delete { numbers })) if numbers == [1]));
        }
        user.types("breakpoints");
        assert!(matches!(user.reply().await.body, Body::Breakpoints(listed) if listed.is_empty()));
    })
    .await;
}

#[tokio::test]
async fn a_node_hears_that_its_traces_are_shown_only_when_they_are() {
    with_two_nodes(async |user, tracing, other| {
        let hit = Hit { breakpoint: 1, frame: None, effect: Effect::Traced(vec![("i".to_owned(), "7".to_owned())]) };
        tracing.say(&FromAgent::State { statuses: stopped(&tracing.ranks), hits: vec![(hit, tracing.ranks.clone())] });
        // The second question shows that the session is past the trace, which came before the first answer.
        user.types("print a");
        user.types("print b");
        for _ in 0..2 {
            tracing.print("1").await;
            other.print("1").await;
        }
        while !matches!(user.0.notice().await, Notice::Event(Event::Trace { .. })) {}
        assert!(matches!(tracing.hear().await, ToAgent::TracesShown));
    })
    .await;
}
