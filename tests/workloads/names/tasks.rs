// tasks MILLISECONDS: two async functions that are inlined into `run`, and each work that long.
use std::future::Future;
use std::sync::Arc;
use std::task::{Context, Wake};
use std::time::{Duration, Instant};

#[inline(never)]
fn spin(time: Duration) -> u32 {
    let start = Instant::now();
    let mut rounds = 0;
    while start.elapsed() < time || unsafe { std::ptr::read_volatile(&rounds) } < 100_000 {
        rounds += 1;
    }
    rounds
}

async fn fetch(time: Duration) -> u32 {
    let first = spin(time);
    first ^ spin(time)
}

async fn store(time: Duration) -> u32 {
    spin(time) + 1
}

struct Idle;

impl Wake for Idle {
    fn wake(self: Arc<Self>) {}
}

#[inline(never)]
fn run(time: Duration) -> bool {
    let waker = Arc::new(Idle).into();
    let mut context = Context::from_waker(&waker);
    let fetched = std::pin::pin!(fetch(time)).poll(&mut context);
    let stored = std::pin::pin!(store(time)).poll(&mut context);
    fetched == stored
}

fn main() {
    let time = std::env::args().nth(1).unwrap().parse().unwrap();
    println!("{}", run(Duration::from_millis(time)));
}
