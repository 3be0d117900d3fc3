// For a function that finds its own work, from the number of its workgroup and its place in that.

fn run(group: u32, layer: u32, local: u32) {
    ENTRY(group, layer, local);
}
