// Part of every shader for linear models.

@binding(auto) var<uniform> params: Params;

// One entry of a matrix in compressed rows.
struct Entry {
    column: u32,
    value: f32,
}
