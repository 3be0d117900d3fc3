//! Shaders put together from files, and compiled programs that know which buffers they use.

use wgpu::naga;

use super::Device;
use super::stream::GROUP;
use crate::Result;

/// Includes a file from `shaders/`.
macro_rules! wgsl {
    ($name:literal) => {
        $crate::gpu::shader::Part {
            name: $name,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $name)),
        }
    };
}

/// Declares a struct of `u32` and `f32` fields once, for Rust and for WGSL, so that the two cannot differ.
macro_rules! params {
    ($(#[$doc:meta])* $name:ident { $($field:ident: $type:ident,)* }) => {
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
        pub(in crate::gpu) struct $name {
            $(pub $field: $type,)*
        }

        impl $name {
            const WGSL: $crate::gpu::shader::Part = $crate::gpu::shader::Part {
                name: module_path!(),
                text: concat!("struct ", stringify!($name { $($field: $type,)* }), "\n"),
            };
        }
    };
}
pub(super) use {params, wgsl};

#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub name: &'static str,
    pub text: &'static str,
}

impl PartialEq for Part {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Part {}

impl std::hash::Hash for Part {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// WGSL has no includes, so a shader is `common.wgsl`, a list of other files, and some constants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shader {
    /// The function that each thread runs.
    pub(super) entry: &'static str,
    /// The threads in a workgroup.
    pub(super) group: usize,
    parts: Vec<Part>,
    constants: String,
}

impl Shader {
    pub(super) fn new(entry: &'static str, parts: impl IntoIterator<Item = Part>) -> Self {
        let parts = [wgsl!("by_group.wgsl"), wgsl!("common.wgsl")].into_iter().chain(parts).collect();
        Self { entry, group: GROUP, parts, constants: String::new() }
    }

    /// Replaces `by_group.wgsl` with another way to give threads their work.
    pub(super) fn called(mut self, by: Part) -> Self {
        self.parts[0] = by;
        self
    }

    pub(super) fn group(self, group: usize) -> Self {
        Self { group, ..self }
    }

    /// Declares a constant. An integer takes the type of whatever it is used with.
    pub(super) fn constant(mut self, name: &str, value: impl std::fmt::Debug) -> Self {
        self.constants += &format!("const {name} = {value:?};\n");
        self
    }

    /// Each `@binding(auto)` gets the next number, since buffers are bound by name.
    pub(super) fn source(&self) -> String {
        let files: String = self.parts.iter().map(|part| part.text).collect();
        let files = files.replace("ENTRY(", &format!("{}(", self.entry));
        let text = format!("{files}{}const GROUP = {}u;\n", self.constants, self.group);
        let mut pieces = text.split("@binding(auto)");
        let head = pieces.next().unwrap_or_default().to_owned();
        pieces
            .enumerate()
            .fold(head, |source, (index, piece)| source + &format!("@group(0) @binding({index})") + piece)
    }

    /// Checks the source without a GPU.
    pub(super) fn validate(&self) -> Result<(naga::Module, naga::valid::ModuleInfo), String> {
        let source = self.source();
        let module = naga::front::wgsl::parse_str(&source).map_err(|error| error.emit_to_string(&source))?;
        let mut validator =
            naga::valid::Validator::new(naga::valid::ValidationFlags::all(), Default::default());
        let info = validator.validate(&module).map_err(|error| error.emit_to_string(&source))?;
        Ok((module, info))
    }
}

/// A variable that an entry point reads or writes.
pub(super) struct Binding {
    pub name: String,
    pub index: u32,
    /// As the shader lays it out.
    pub bytes: usize,
}

pub(crate) struct Program {
    pub(super) entry: &'static str,
    pub(super) pipeline: wgpu::ComputePipeline,
    pub(super) layout: wgpu::BindGroupLayout,
    pub(super) bindings: Vec<Binding>,
}

impl Program {
    pub(super) fn compile(device: &Device, shader: &Shader) -> Result<Self> {
        let entry = shader.entry;
        let doing = format!("compiling the shader '{entry}'");
        let (module, info) =
            shader.validate().map_err(|cause| device.fault(format_args!("{doing} failed: {cause}")))?;
        let uses = info.get_entry_point(0);
        let used = module.global_variables.iter().filter(|(handle, _)| !uses[*handle].is_empty());
        let bindings = used.filter_map(|(_, variable)| {
            let bytes = module.types[variable.ty].inner.size(module.to_ctx()) as usize;
            Some(Binding { name: variable.name.clone()?, index: variable.binding.as_ref()?.binding, bytes })
        });
        let (pipeline, layout) = device.guarded(&doing, || {
            let source = wgpu::ShaderSource::Wgsl(shader.source().into());
            // The counter that wgpu would add to every loop can make a shader many times slower (its issue 7698).
            let checks = wgpu::ShaderRuntimeChecks {
                force_loop_bounding: false,
                ..wgpu::ShaderRuntimeChecks::checked()
            };
            let descriptor = wgpu::ShaderModuleDescriptor { label: Some(entry), source };
            // SAFETY: no loop may be endless. The shaders are our own, and each of their loops counts up to a bound,
            // narrows a range of integers or walks a finite tree, whatever the floating-point data.
            let module = unsafe { device.raw.create_shader_module_trusted(descriptor, checks) };
            let pipeline = device.raw.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(entry),
                layout: None,
                module: &module,
                entry_point: None,
                // Shaders write workgroup memory before they read it.
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            });
            let layout = pipeline.get_bind_group_layout(0);
            (pipeline, layout)
        })?;
        Ok(Self { entry, pipeline, layout, bindings: bindings.collect() })
    }
}
