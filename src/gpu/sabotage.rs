//! Ways to make a real device fail, for tests.

use std::sync::Arc;

use super::Device;
use super::shader::{Part, Shader};
use super::stream::{Dispatch, Stream};
use crate::Result;

/// `params` is the number of turns, then what `check_loops` is given.
const COUNTER: Part = Part {
    name: "counter",
    text: "
        struct Params { turns: u32, two: u32 }
        @binding(auto) var<uniform> params: Params;
        @binding(auto) var<storage, read_write> counted: array<u32, 64>;
        fn count(_group: u32, _layer: u32, local: u32) {
            var mixed = 0u;
            for (var turn = 0u; turn < params.turns; turn++) { mixed = mixed * 3u + turn; }
            counted[local] = mixed;
        }",
};

fn count(device: &Arc<Device>, shader: Part, params: [u32; 2], words: usize) -> Result<u32> {
    let program = device.program(&Shader::new("count", [shader]))?;
    let counted = device.zeros("a count", words)?;
    let mut stream = Stream::new(device)?;
    let buffers = [("counted", &counted)];
    stream.dispatch(Dispatch {
        program: &program,
        params,
        buffers: &buffers,
        groups: 1,
        layers: 1,
        work: 1.0,
    })?;
    Ok(stream.read(&counted, 0..1)?[0])
}

pub(crate) fn lose(device: &Device) {
    device.raw.destroy();
}

/// Leaves out the dispatch of this number, counting from 1.
pub(crate) fn drop_dispatch(device: &mut Device, number: u64) {
    device.dropped_dispatch = Some(number);
}

/// Asks for a buffer that passes our own check of its size, so that wgpu has to refuse it.
pub(crate) fn overdraw(device: &Arc<Device>) -> Result<()> {
    let mut boastful = Device::open(true)?.ok_or_else(|| device.fault("it is gone"))?;
    boastful.adapter.max_binding_bytes = u64::MAX;
    boastful.zeros("an impossible table", usize::MAX >> 8).map(drop)
}

pub(crate) fn compile_nonsense(device: &Arc<Device>) -> Result<()> {
    count(device, Part { name: "nonsense", text: "fn count() { return 1; }" }, [1, 2], 64).map(drop)
}

/// The buffer is too small, so the dispatch never runs and leaves only zeros.
pub(crate) fn fail_a_dispatch(device: &Arc<Device>) -> Result<()> {
    count(device, COUNTER, [5, 2], 16).map(drop)
}

/// The last loop ends a turn early, as it does when a driver cuts it.
pub(crate) fn cut_a_loop(device: &Arc<Device>) -> Result<()> {
    count(device, COUNTER, [5, 1], 64).map(drop)
}

#[test]
fn a_loop_past_the_old_lavapipe_cap_is_right_or_refused() {
    let Some(device) = super::test_device() else { return };
    let expected = |turns: u32| (0..turns).fold(0u32, |mixed, turn| mixed.wrapping_mul(3).wrapping_add(turn));
    assert_eq!(count(&device, COUNTER, [1000, 2], 64).unwrap(), expected(1000));
    match count(&device, COUNTER, [200_000, 2], 64) {
        Ok(mixed) => assert_eq!(mixed, expected(200_000)),
        Err(error) => assert!(error.to_string().contains("cut a shader's loop short"), "{error}"),
    }
}
