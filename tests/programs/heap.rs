// Forgets one vector, and drops another that grew.
use std::hint::black_box;

#[no_mangle]
#[inline(never)]
fn by_forgetting() {
    std::mem::forget(black_box(vec![0u8; 3 << 20]));
}

#[no_mangle]
#[inline(never)]
fn by_growing() {
    let mut bytes: Vec<u8> = black_box(Vec::with_capacity(1 << 20));
    bytes.reserve_exact(4 << 20);
    black_box(bytes);
}

fn main() {
    by_forgetting();
    by_growing();
}
