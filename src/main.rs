fn main() -> std::process::ExitCode {
    safe_sacctmgr::main()
}
