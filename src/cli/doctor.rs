pub async fn run(_: crate::session::JobChoice, _: crate::session::Options, _: bool) -> anyhow::Result<bool> {
    todo!()
}
