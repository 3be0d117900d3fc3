// Each ball's own method, started from the row's last solution.

fn solve_row(guess: f32) -> Solution {
    return solve_exactly(guess);
}
