//! The states' coordinates and hulls on the device, for the Wasserstein ball.

use super::programs::Params;
use crate::Result;
use crate::gpu::{Buffer, Device};
use crate::layout::{MAX_COST, Space};

/// Corners that are stored for each state until a row turns out to need more.
const FIRST_DEPTH: usize = 4;
const CORNER_WORDS: usize = 4;
/// In the width of the space; a tick has as many parts again.
const TICKS: f64 = (1 << 30) as f64;

pub(super) struct Hulls {
    pub depth: usize,
    /// The number of hulls.
    count: usize,
    order: f64,
    /// The length of a fixed-point unit, in units of the space.
    scale: f64,
    pub site_node: Buffer,
    pub points: Buffer,
    pub boxes: Buffer,
    pub corners: Buffer,
}

impl Hulls {
    pub fn new(device: &Device, space: &Space, signals: usize) -> Result<Self> {
        // A power of two, so that whole-numbered coordinates stay exact.
        let width = space.points.iter().fold(f64::MIN_POSITIVE, |width, &x| width.max(x));
        let tick = width.log2().ceil().exp2() / TICKS;
        let fixed = |x: &f64| (x / tick).clamp(0.0, TICKS) as i32;
        let rest = |x: &f64| (x / tick).fract() * TICKS;
        let points: Vec<[i32; 2]> = space.points.iter().map(|x| [fixed(x), rest(x) as i32]).collect();
        let moved = space.points.iter().map(|x| rest(x).fract() * tick / TICKS);
        let spacing = |site: usize| {
            space
                .point(site - 1)
                .iter()
                .zip(space.point(site))
                .map(|(a, b)| (a - b).abs())
                .fold(0.0, f64::max)
        };
        let finest = (1..space.site_node.len()).map(spacing).fold(f64::INFINITY, f64::min);
        if moved.fold(0.0, f64::max) > 1e-5 * space.unit.max(finest) {
            return Err(
                device.fault("the coordinates span more digits than a shader has; use the cpu back end")
            );
        }
        let boxes: Vec<i32> = space.boxes.iter().flatten().map(fixed).collect();
        let count = space.site_node.len() * signals;
        Ok(Self {
            depth: FIRST_DEPTH,
            count,
            order: space.order,
            scale: tick / space.unit,
            site_node: device.upload("the order of the states", &space.site_node)?,
            points: device.upload("the coordinates", &points)?,
            boxes: device.upload("the tree over the coordinates", &boxes)?,
            corners: device.zeros("the hulls", count * FIRST_DEPTH * CORNER_WORDS)?,
        })
    }

    pub fn deepen(&mut self, device: &Device) -> Result<()> {
        self.corners = device.zeros("the hulls", self.count * 2 * self.depth * CORNER_WORDS)?;
        self.depth *= 2;
        Ok(())
    }

    pub fn params(&self, common: Params) -> Params {
        Params {
            hull_depth: self.depth as u32,
            order: self.order as f32,
            distance_scale: self.scale.min(MAX_COST) as f32,
            longest_distance: MAX_COST.powf(1.0 / self.order) as f32,
            ..common
        }
    }
}
