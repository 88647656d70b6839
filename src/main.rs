fn main() -> std::process::ExitCode {
    lagtop::cli::main()
}
