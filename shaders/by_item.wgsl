// For a function that takes one of `params.items` items on one thread.

fn run(group: u32, layer: u32, local: u32) {
    let item = group * GROUP + local;
    if item < params.items {
        ENTRY(item, layer);
    }
}
