// Only built, never run: a function with another inlined into it.
mod farm {
    #[inline(always)]
    fn turn(grain: usize) -> usize {
        3 * unsafe { std::ptr::read_volatile(&grain) }
    }

    #[inline(never)]
    pub fn grind(grain: usize) -> usize {
        turn(grain) ^ 5
    }
}

fn main() {
    println!("{}", farm::grind(std::env::args().count()));
}
