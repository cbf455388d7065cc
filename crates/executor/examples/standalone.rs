//! The executor alone. `scripts/package` builds it static, for containers and machines that cannot run the host's binary.

fn main() {
    ironhand_executor::run()
}
