//! What the operating system is asked to deny the engine, should a script break out of QuickJS.

use std::io;
use std::time::Duration;

/// The backstop behind the engine's own limits, which code that has broken out could ignore.
#[cfg(unix)]
pub fn limit_resources(cpu: Duration, memory: usize) -> io::Result<()> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let lower = |resource, limit: u64| {
        let limit = Some(getrlimit(resource).maximum.map_or(limit, |maximum| maximum.min(limit)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })
    };
    lower(Resource::Cpu, cpu.as_secs().saturating_add(2))?;
    lower(Resource::Core, 0)?;
    lower(Resource::Fsize, 0)?;
    if cfg!(target_os = "linux") {
        // The allocator reserves this much at the start. Messages are held outside the script's heap as well.
        const RESERVED: u64 = 1280 << 20;
        lower(Resource::Data, (memory as u64).saturating_mul(2).saturating_add(RESERVED))?;
    }
    Ok(())
}

#[cfg(not(unix))]
#[expect(clippy::unnecessary_wraps, reason = "it can fail on other systems")]
pub fn limit_resources(_: Duration, _: usize) -> io::Result<()> {
    Ok(())
}

/// A second layer, as far as the kernel has Landlock: seccomp alone already lets no file or socket be opened.
pub fn forbid_files() {
    #[cfg(target_os = "linux")]
    {
        use landlock::{ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreated, Scope};

        _ = Ruleset::default()
            .handle_access(AccessFs::from_all(ABI::V6))
            .and_then(|rules| rules.handle_access(AccessNet::from_all(ABI::V6)))
            .and_then(|rules| rules.scope(Scope::from_all(ABI::V6)))
            .and_then(Ruleset::create)
            .and_then(RulesetCreated::restrict_self);
    }
}

/// Leaves every thread its standard streams, memory, clocks and locks. Any other system call fails.
#[cfg(target_os = "linux")]
pub fn forbid_system_calls() -> io::Result<()> {
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    };

    // A descriptor that the server's own parent left open may have been inherited.
    let on_descriptor = |descriptor| {
        let condition = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, descriptor)?;
        Ok(vec![SeccompRule::new(vec![condition])?])
    };
    let compile = || -> Result<BpfProgram, seccompiler::BackendError> {
        let anonymous = libc::MAP_ANONYMOUS.unsigned_abs().into();
        let is_anonymous =
            SeccompCondition::new(3, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(anonymous), anonymous)?;
        let restricted = [
            (libc::SYS_read, on_descriptor(0)?),
            (libc::SYS_write, on_descriptor(1)?),
            (libc::SYS_mmap, vec![SeccompRule::new(vec![is_anonymous])?]),
        ];
        let free = [
            libc::SYS_brk,
            libc::SYS_clock_gettime,
            libc::SYS_clock_nanosleep,
            libc::SYS_exit,
            libc::SYS_exit_group,
            libc::SYS_futex,
            libc::SYS_getrandom,
            libc::SYS_gettimeofday,
            libc::SYS_madvise,
            libc::SYS_mprotect,
            libc::SYS_mremap,
            libc::SYS_munmap,
            libc::SYS_nanosleep,
            libc::SYS_restart_syscall,
            libc::SYS_rt_sigprocmask,
            libc::SYS_rt_sigreturn,
            libc::SYS_sched_yield,
            libc::SYS_sigaltstack,
        ];
        let rules = free.into_iter().map(|call| (call, Vec::new())).chain(restricted).collect();
        // The C library tries to read the time zone and the like, and copes with being refused.
        let refuse = SeccompAction::Errno(libc::EPERM.unsigned_abs());
        SeccompFilter::new(rules, refuse, SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?.try_into()
    };
    seccompiler::apply_filter_all_threads(&compile().map_err(io::Error::other)?).map_err(io::Error::other)
}

#[cfg(not(target_os = "linux"))]
#[expect(clippy::unnecessary_wraps, reason = "it can fail on Linux")]
pub fn forbid_system_calls() -> io::Result<()> {
    Ok(())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::process::{Command, exit};

    /// The filter cannot be lifted, so the test runs again in a process of its own.
    #[test]
    fn a_confined_process_gets_no_file_socket_process_or_thread() {
        const ALL_REFUSED: i32 = 42;
        let program = std::env::current_exe().unwrap();
        if std::env::var_os("TOLLBRIDGE_TEST_CONFINED").is_none() {
            let mut again = Command::new(program);
            again.arg("a_confined_process_gets").env("TOLLBRIDGE_TEST_CONFINED", "1");
            return assert_eq!(again.output().unwrap().status.code(), Some(ALL_REFUSED));
        }
        let attempts = || {
            [
                std::fs::File::open(&program).is_ok(),
                std::net::TcpListener::bind("127.0.0.1:0").is_ok(),
                Command::new("true").status().is_ok(),
                std::thread::Builder::new().spawn(|| ()).is_ok_and(|thread| thread.join().is_ok()),
            ]
        };
        let before = attempts();
        super::forbid_system_calls().unwrap();
        exit(if (before, attempts()) == ([true; 4], [false; 4]) { ALL_REFUSED } else { 1 });
    }
}
