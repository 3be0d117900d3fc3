// For balls whose law is just a mass for each outcome.

fn start_laws() {}

fn law(signal: u32, cell: u32) -> f32 {
    return scratch[slot(MASSES, signal, cell)];
}
