// The exponential tilt of KL, and functions that keep their digits near a tilt of 0.

// exp of less is no longer a normal float.
const LOWEST_EXPONENT = -85.0;

fn tilt_factor(own_height: f32, tilt: f32) -> f32 {
    let exponent = -tilt * own_height;
    return select(0.0, exp(max(exponent, LOWEST_EXPONENT)), exponent > LOWEST_EXPONENT);
}

// exp(x) - 1, given exp(x). WGSL has neither this nor the next.
fn expm1(x: f32, power: f32) -> f32 {
    let y = clamp(x, -0.4, 0.4);
    let tail = 1.0 / 24.0 + y * (1.0 / 120.0 + y * (1.0 / 720.0 + y * (1.0 / 5040.0)));
    return select(power - 1.0, y + y * y * (0.5 + y * (1.0 / 6.0 + y * tail)), abs(x) < 0.4);
}

// log(x), given x - 1 too.
fn log_near_one(x: f32, less_one: f32) -> f32 {
    let ratio = less_one / (less_one + 2.0);
    let square = ratio * ratio;
    let series = 2.0 + square * (2.0 / 3.0 + square * (2.0 / 5.0 + square * (2.0 / 7.0 + square * (2.0 / 9.0))));
    return select(log(max(x, 1e-37)), ratio * series, x > 0.65 && x < 1.5);
}
