// shop [ROUNDS]: a generic method, a closure, an inlined call, and the standard library.
use std::collections::HashMap;

pub struct Cart<T>(Vec<T>);

#[inline(always)]
fn discount(mut price: u64) -> u64 {
    for _ in 0..200 {
        price = (price ^ price >> 7).wrapping_mul(6364136223846793005);
    }
    price
}

impl<T: Copy + Into<u64>> Cart<T> {
    #[inline(never)]
    fn total(&self) -> u64 {
        self.0.iter().fold(0, |sum, &price| sum ^ discount(price.into()))
    }
}

#[inline(never)]
fn checkout(round: u32) -> u64 {
    let mut cart = Cart((0..20000u32).map(|i| i.wrapping_mul(2654435761) ^ round).collect());
    cart.0.sort();
    let names: HashMap<String, u32> = cart.0.iter().map(|&p| (p.to_string(), p)).collect();
    cart.total() ^ names.len() as u64
}

fn main() {
    let rounds = std::env::args().nth(1).map_or(20, |text| text.parse().unwrap());
    println!("{}", (0..rounds).fold(0, |sum, round| sum ^ checkout(round)));
}
