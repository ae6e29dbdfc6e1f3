// words SIZE: everyday Rust work in a few threads, for about SIZE seconds of CPU.
use std::collections::{BTreeMap, HashMap};
use std::sync::mpsc;
use std::thread;

fn round(seed: u64) -> usize {
    let text: String = (0..20000u64)
        .map(|n| format!("{:x} ", (n + seed).wrapping_mul(0x9e3779b97f4a7c15) >> 51))
        .collect();
    let mut counts = HashMap::new();
    for word in text.split_whitespace() {
        *counts.entry(word.to_uppercase()).or_insert(0) += 1;
    }
    let ordered: BTreeMap<_, _> = counts.into_iter().collect();
    let mut ranked: Vec<_> = ordered.iter().collect();
    ranked.sort_by_key(|&(word, count)| (*count, word.len()));
    ranked.len()
}

fn main() {
    let size: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let (sender, results) = mpsc::channel();
    for _ in 0..4 {
        let sender = sender.clone();
        thread::spawn(move || (0..40 * size).for_each(|seed| sender.send(round(seed)).unwrap()));
    }
    drop(sender);
    println!("{}", results.iter().sum::<usize>());
}
