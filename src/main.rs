//! The `kubectl aclctl` plugin.

fn main() -> std::process::ExitCode {
    kubectl_aclctl::run(std::env::args_os())
}
