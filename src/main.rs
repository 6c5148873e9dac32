fn main() -> std::process::ExitCode {
    pdbg::main()
}
