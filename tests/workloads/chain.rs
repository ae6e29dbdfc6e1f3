// chain SECONDS main|thread: Rust frames around spin().
extern "C" {
    fn spin(seconds: f64);
}

// Keeps a call from becoming a jump.
#[inline(always)]
fn keep(value: f64) {
    unsafe { std::ptr::read_volatile(&value) };
}

#[no_mangle]
#[inline(never)]
pub fn inner(seconds: f64) {
    unsafe { spin(seconds) };
    keep(seconds);
}

#[no_mangle]
#[inline(never)]
pub fn outer(seconds: f64) {
    inner(seconds);
    keep(seconds + 1.0);
}

fn main() {
    let words: Vec<String> = std::env::args().collect();
    let seconds = words[1].parse().unwrap();
    if words[2] == "thread" {
        std::thread::spawn(move || outer(seconds)).join().unwrap();
    } else {
        outer(seconds);
    }
}
