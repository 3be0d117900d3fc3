// No adversary.

fn prepare() {}

fn solve_exactly(_guess: f32) -> Solution {
    return Solution(survey().sums.x, 0.0);
}

fn spread_mass(mass: f32, _dual: f32) {
    for (var k = 0u; k < entry_count(); k++) {
        deposit(next_node(k), mass * entry(k).y);
    }
}

fn pool_mass() {}
