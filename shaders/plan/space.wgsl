// The states' coordinates, and the planes that lie under their values. `src/cpu/underlay.rs` explains those.

@binding(auto) var<storage, read> arrival: array<f32>;
@binding(auto) var<storage, read> site_node: array<u32>;
// Coordinates are fixed-point, so that their differences are exact. By site, then dimension: whole ticks, and the
// rest in 2^-30 of a tick. Then by cell and dimension: the whole ticks of the lowest and highest coordinate.
@binding(auto) var<storage, read> points: array<vec2<i32>>;
// For each cell: the rise per tick along each axis, and in `w` the height at the cell's lowest corner.
@binding(auto) var<storage, read_write> underlay: array<vec4<f32>>;

// There is an underlay only for up to three.
const AXES = min(DIMENSIONS, 3u);

fn point_of(site: u32, axis: u32) -> vec2<i32> {
    return points[site * DIMENSIONS + axis];
}

fn ends_of(cell: u32, axis: u32) -> vec2<i32> {
    return points[(params.nodes + cell) * DIMENSIONS + axis];
}

fn in_ticks(parts: vec2<i32>) -> f32 {
    return f32(parts.x) + f32(parts.y) / f32(1u << 30u);
}

fn value_of(site: u32) -> f32 {
    return arrival[arrival_at(site_node[site])];
}

// From a cell's lowest corner to a site.
fn offset_in(cell: u32, site: u32) -> vec3<f32> {
    var offset = vec3(0.0);
    for (var axis = 0u; axis < AXES; axis++) {
        offset[axis] = in_ticks(point_of(site, axis) - vec2(ends_of(cell, axis).x, 0));
    }
    return offset;
}

fn size_of(cell: u32) -> vec3<f32> {
    var size = vec3(0.0);
    for (var axis = 0u; axis < AXES; axis++) {
        size[axis] = f32(ends_of(cell, axis).y - ends_of(cell, axis).x + 1);
    }
    return size;
}

// The lowest that a plane gets in a box, from its height at the lowest corner.
fn deepest_dip(gradient: vec3<f32>, size: vec3<f32>) -> f32 {
    return dot(min(gradient, vec3(0.0)), size);
}
