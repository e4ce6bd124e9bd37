use futures_util::FutureExt;

use super::*;

const MIB: usize = 1 << 20;

fn budget(capacity: usize) -> Budget {
    let budget = Budget::default();
    budget.ledger().capacity = capacity;
    budget
}

/// As many reservations of `size` as a caller gets, each for a message of its own.
fn grab(budget: &Budget, account: Option<Account>, size: usize) -> Vec<Reservation> {
    let one = || {
        let mut reservation = budget.share(account).empty();
        reservation.try_grow_to(size).ok().map(|()| reservation)
    };
    std::iter::from_fn(one).collect()
}

#[test]
fn each_busy_caller_gets_about_half_of_what_is_left() {
    let budget = budget(64 * MIB);
    let held = [1, 2].map(|account| grab(&budget, Some(Account(account)), MIB));
    assert_eq!(held.each_ref().map(Vec::len), [32, 16]);
    drop(held);
    assert_eq!((budget.usage().0, grab(&budget, Some(Account(1)), MIB / 8).len()), (0, 256));
}

#[test]
fn large_reservations_leave_room_for_small_ones() {
    let budget = budget(64 * MIB);
    let large = grab(&budget, None, MIB);
    assert_eq!((large.len(), grab(&budget, None, MIB / 8).len()), (56, 64));
}

#[test]
fn one_message_may_have_more_than_half_and_its_caller_still_makes_small_calls() {
    let (budget, account) = (budget(64 * MIB), Some(Account(1)));
    let share = budget.share(account);
    let (mut message, mut reply) = (share.empty(), share.empty());
    assert_eq!((message.try_grow_to(30 * MIB), reply.try_grow_to(20 * MIB)), (Ok(()), Ok(())));
    assert_eq!(reply.try_grow_to(30 * MIB), Err(OutOfMemory::TooLarge { needed: 60 * MIB, most: 56 * MIB }));
    assert!(grab(&budget, account, MIB).is_empty() && !grab(&budget, account, 1000).is_empty());
}

#[tokio::test(start_paused = true)]
async fn work_waits_for_a_release_and_is_refused_without_one() {
    let budget = budget(8 * MIB);
    let (held, share) = (budget.share(None).charge(5 * MIB), budget.share(None));
    assert_eq!(share.reserve(5 * MIB).await.unwrap_err(), OutOfMemory::Busy);
    let mut waiting = share.reserve(5 * MIB).boxed();
    assert!((&mut waiting).now_or_never().is_none());
    drop(held);
    assert_eq!(waiting.now_or_never().unwrap().unwrap().size(), 5 * MIB);
}

#[tokio::test]
async fn an_announced_length_is_reserved_once_its_start_has_arrived() {
    let budget = budget(8 * MIB);
    let mut buffer = Buffer::new(&budget.share(None), MIB, |length| 2 * length);
    buffer.push(vec![1; 10].into()).await.unwrap();
    assert_eq!(budget.usage().0, 20);
    buffer.push(vec![2; 40_000].into()).await.unwrap();
    assert_eq!(budget.usage().0, 2 * MIB);
    assert_eq!(buffer.finish().0, [vec![1; 10], vec![2; 40_000]].concat());
}

#[test]
fn the_containers_limit_is_the_lowest_above_the_process() {
    let root = tempfile::tempdir().unwrap();
    for (file, limit) in [
        ("pod/memory.max", "268435456\n"),
        ("pod/app/memory.max", "max\n"),
        ("memory/memory.limit_in_bytes", "9223372036854771712\n"),
        ("memory/old/memory.limit_in_bytes", "1048576\n"),
    ] {
        std::fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
        std::fs::write(root.path().join(file), limit).unwrap();
    }
    let limits = ["0::/pod/app", "5:cpu:/pod\n4:memory:/old", "4:memory:/\n0::/", ""];
    let limits = limits.map(|groups| container::limit_of(groups, root.path()));
    assert_eq!(limits, [Some(256 * MIB), Some(MIB), None, None]);
}
