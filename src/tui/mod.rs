pub async fn run(_: crate::session::Handle, _: Vec<String>) -> std::io::Result<crate::session::Ending> {
    todo!()
}
