// Lays a plane under the values of each cell, one level of the tree at a time.

// By site: its part in the gradient that fits its leaf best.
@binding(auto) var<storage, read> gradient_weights: array<vec4<f32>>;

// Lowered by its own rounding, so that one huge value cannot lift it over the others.
fn lay(cell: u32, gradient: vec3<f32>, height: f32) {
    underlay[cell_at(cell)] = vec4(gradient, height - 4.0 * EPSILON * dot(abs(gradient), size_of(cell)));
}

fn is_empty(cell: u32) -> bool {
    return ends_of(cell, 0u).x > ends_of(cell, 0u).y;
}

fn underlay_leaf(cell: u32) {
    let first = (cell - params.leaves) * LEAF_SITES;
    let end = min(first + LEAF_SITES, params.nodes);
    var gradient = vec3(0.0);
    for (var site = first; site < end; site++) {
        gradient += gradient_weights[site].xyz * (value_of(site) - value_of(first));
    }
    var height = HUGE;
    for (var site = first; site < end; site++) {
        height = min(height, value_of(site) - dot(gradient, offset_in(cell, site)));
    }
    lay(cell, gradient, height);
}

fn underlay_parent(cell: u32) {
    let last = select(2u * cell + 1u, 2u * cell, is_empty(2u * cell + 1u));
    let gradient = 0.5 * (underlay[cell_at(2u * cell)].xyz + underlay[cell_at(last)].xyz);
    var height = HUGE;
    for (var child = 2u * cell; child <= last; child++) {
        let own = underlay[cell_at(child)];
        var rise = 0.0;
        for (var axis = 0u; axis < AXES; axis++) {
            rise += gradient[axis] * f32(ends_of(child, axis).x - ends_of(cell, axis).x);
        }
        height = min(height, own.w - rise + deepest_dip(own.xyz - gradient, size_of(child)));
    }
    lay(cell, gradient, height);
}

fn underlay_level(group: u32, layer: u32, local: u32) {
    plane = layer;
    let cell = params.level_cells + group * GROUP + local;
    if cell >= 2u * params.level_cells || is_empty(cell) {
        return;
    }
    if cell >= params.leaves {
        underlay_leaf(cell);
    } else {
        underlay_parent(cell);
    }
}
