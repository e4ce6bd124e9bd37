//! The `tollbridge` command.

use std::process::ExitCode;

/// A call makes many small allocations, which this serves in less time than the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What the main thread has on Unix. Windows gives it 1 MiB, which deep descriptions could use up.
const STACK_SIZE: usize = 8 << 20;

fn main() -> ExitCode {
    if cfg!(windows) {
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(tollbridge::main);
        return thread.ok().and_then(|thread| thread.join().ok()).unwrap_or(ExitCode::FAILURE);
    }
    tollbridge::main()
}
