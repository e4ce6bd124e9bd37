//! The process in which one script runs.
//!
//! It has three threads. One runs QuickJS. One reads from the server, and exits the process when the server has gone.
//! The main one watches the CPU time. So neither of those two depends on the script ever yielding.

mod confine;

use std::io::{self, BufRead, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{process, thread};

use rquickjs::context::EvalOptions;
use rquickjs::{Context, Ctx, Error, Function, Object, Persistent, Runtime, Value};

use super::protocol::{MAX_CONCURRENT_CALLS, Start, VERSION, exit};

/// QuickJS throws when it has used this much of its thread's stack, which is larger.
const SCRIPT_STACK: usize = 4 << 20;
const THREAD_STACK: usize = 16 << 20;
/// The watchdog's shortest sleep.
const CPU_RESOLUTION: Duration = Duration::from_millis(10);
/// An integer with fewer digits than this fits a JavaScript number.
const UNSAFE_DIGITS: usize = 16;

pub fn main() -> process::ExitCode {
    let mut line = String::new();
    let start = io::stdin().read_line(&mut line).ok().and_then(|_| serde_json::from_str::<Start>(&line).ok());
    let Some(start) = start.filter(|start| start.version == VERSION) else { return exit::VERSION.into() };
    let cpu = start.cpu;
    if start_threads(start).is_err() {
        return exit::UNCONFINED.into();
    }
    // The script has one thread, so it cannot use up the time that is left any sooner than a clock does.
    while let Some(left) = cpu_time::ProcessTime::try_now().ok().and_then(|used| cpu.checked_sub(used.as_duration())) {
        thread::sleep(left.max(CPU_RESOLUTION));
    }
    exit::CPU.into()
}

/// Landlock holds for the threads that are made after it. seccomp forbids making them, and so comes last. No line of
/// the script is parsed before both are in force.
fn start_threads(start: Start) -> io::Result<()> {
    confine::limit_resources(start.cpu, start.memory.saturating_add(THREAD_STACK))?;
    confine::forbid_files();
    let ((sender, lines), step) = (mpsc::channel(), Arc::new(Barrier::new(3)));
    let spawn = |work: Box<dyn FnOnce() + Send>| {
        let step = Arc::clone(&step);
        thread::Builder::new().stack_size(THREAD_STACK).spawn(move || {
            step.wait();
            step.wait();
            work();
        })
    };
    spawn(Box::new(move || forward_input(&sender)))?;
    spawn(Box::new(move || {
        // What can still fail in our own JavaScript is an allocation.
        _ = evaluate(&start, &lines);
        process::exit(exit::MEMORY.into());
    }))?;
    step.wait();
    confine::forbid_system_calls()?;
    step.wait();
    Ok(())
}

fn forward_input(sender: &Sender<String>) {
    _ = io::stdin().lock().lines().map_while(Result::ok).try_for_each(|line| sender.send(line));
    process::exit(0);
}

/// Returns only where the engine fails. Otherwise the server ends the process once it has the script's result.
fn evaluate(start: &Start, lines: &Receiver<String>) -> rquickjs::Result<()> {
    // Freeing it would only delay the exit.
    let runtime = std::mem::ManuallyDrop::new(Runtime::new()?);
    runtime.set_max_stack_size(SCRIPT_STACK);
    runtime.set_memory_limit(start.memory.max(1));
    let context = Context::full(&runtime)?;
    let driver = context.with(|ctx| {
        let prelude: Function<'_> = ctx.eval_with_options(include_str!("prelude.js"), options("prelude", true))?;
        let out_of_memory = Function::new(ctx.clone(), || -> () { process::exit(exit::MEMORY.into()) })?;
        let driver: Object<'_> =
            prelude.call((Function::new(ctx.clone(), send)?, out_of_memory, MAX_CONCURRENT_CALLS))?;
        Ok::<_, Error>(Persistent::save(&ctx, driver))
    })?;
    let tracker = driver.clone();
    runtime.set_host_promise_rejection_tracker(Some(Box::new(move |ctx, promise, reason, is_handled| {
        let track = tracker.clone().restore(&ctx).and_then(|driver| driver.get::<_, Function<'_>>("track"));
        _ = track.and_then(|track| track.call::<_, ()>((promise, reason, is_handled)));
    })));
    context.with(|ctx| drive(&ctx, &driver.restore(&ctx)?, &start.code, lines))
}

fn drive<'js>(ctx: &Ctx<'js>, driver: &Object<'js>, code: &str, lines: &Receiver<String>) -> rquickjs::Result<()> {
    let method = |name| driver.get::<_, Function<'js>>(name);
    let (settle, wake, idle, check_memory) =
        (method("settle")?, method("wake")?, method("idle")?, method("checkMemory")?);
    // The code starts on the first line, so that errors have its own line numbers. QuickJS takes no NUL.
    let source = format!("(async function () {{{}\n}})", code.replace('\0', "\\0"));
    match ctx.eval_with_options::<Value<'js>, _>(source, options("script", false)) {
        Ok(function) => method("start")?.call::<_, ()>((function,))?,
        Err(_) => method("fail")?.call::<_, ()>((ctx.catch(),))?,
    }
    loop {
        ctx.drain_jobs().map_err(|_| Error::Allocation)?;
        // Where QuickJS has no memory to queue a job, it drops the job and leaves its error here.
        if ctx.has_exception() {
            check_memory.call::<_, ()>((ctx.catch(),))?;
        }
        let wait = Duration::try_from_secs_f64(idle.call::<_, f64>(())? / 1000.0).unwrap_or(Duration::MAX);
        match lines.recv_timeout(wait) {
            Ok(line) => {
                let has_long_integers =
                    line.as_bytes().split(|byte| !byte.is_ascii_digit()).any(|run| run.len() >= UNSAFE_DIGITS);
                settle.call::<_, ()>((line, has_long_integers))?;
            }
            Err(RecvTimeoutError::Timeout) => wake.call::<_, ()>(())?,
            Err(RecvTimeoutError::Disconnected) => process::exit(0),
        }
    }
}

fn options(filename: &str, strict: bool) -> EvalOptions {
    let mut options = EvalOptions::default();
    (options.filename, options.strict) = (Some(filename.to_owned()), strict);
    options
}

fn send(mut line: String) {
    line.push('\n');
    _ = io::stdout().write_all(line.as_bytes());
}
