//! Shaders, and the pipelines that a device compiles from them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use wgpu::{BindGroupLayout, BindGroupLayoutEntry, BufferBindingType, ComputePipeline};

use super::{Gpu, lock};
use crate::error::Result;

/// Workgroups in one row of a dispatch's grid, which is short enough for any device.
pub const GRID_WIDTH: u64 = 1 << 15;

/// In group 0, binding 0 is the parameters; `inputs` read-only buffers follow, then `outputs`.
/// Group 1 is `shaders/work.wgsl`. Workgroup memory starts with no particular values.
pub struct Shader {
    id: u64,
    pub source: String,
    pub inputs: u32,
    pub outputs: u32,
}

impl Shader {
    /// Make one for a job, not for a dispatch: its first use on a device has to look at the text.
    pub fn new(parts: &[&str], inputs: u32, outputs: u32) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let work = include_str!("../../../shaders/work.wgsl");
        let source = format!("const GRID_WIDTH = {GRID_WIDTH}u;\n{work}{}", parts.concat());
        Self { id: MADE.fetch_add(1, Ordering::Relaxed), source, inputs, outputs }
    }
}

#[derive(Clone)]
pub struct Pipeline {
    pub compiled: ComputePipeline,
    pub layout: BindGroupLayout,
}

pub struct Pipelines {
    by_id: HashMap<u64, Pipeline>,
    /// So that jobs with the same shader compile it once.
    by_source: HashMap<String, Pipeline>,
    pub work_layout: BindGroupLayout,
    compile_time: Duration,
    #[cfg(test)]
    tampering: Option<[&'static str; 2]>,
}

fn entry(binding: u32, ty: BufferBindingType, has_dynamic_offset: bool) -> BindGroupLayoutEntry {
    let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset, min_binding_size: None };
    BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
}

fn layout(device: &wgpu::Device, entries: &[BindGroupLayoutEntry]) -> BindGroupLayout {
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries })
}

impl Pipelines {
    pub fn new(device: &wgpu::Device) -> Self {
        let slice = entry(0, BufferBindingType::Uniform, true);
        let ledger = entry(1, BufferBindingType::Storage { read_only: false }, false);
        let work_layout = layout(device, &[slice, ledger]);
        Self {
            by_id: HashMap::new(),
            by_source: HashMap::new(),
            work_layout,
            compile_time: Duration::ZERO,
            #[cfg(test)]
            tampering: None,
        }
    }

    /// Keeps the compiled shaders for later jobs, unless they have become many.
    pub fn forget_jobs(&mut self) {
        const MAX_KEPT: usize = 512;
        self.by_id.clear();
        if self.by_source.len() > MAX_KEPT {
            self.by_source.clear();
        }
    }

    fn compile(&mut self, device: &wgpu::Device, shader: &Shader) -> Pipeline {
        let start = Instant::now();
        // Only Metal before 3.2 lacks the attribute, and its barrier orders a threadgroup's storage without it.
        let has_coherent = device.features().contains(wgpu::Features::MEMORY_DECORATION_COHERENT);
        let text = if has_coherent { shader.source.clone() } else { shader.source.replace("@coherent ", "") };
        #[cfg(test)]
        let text = self.tampering.iter().fold(text, |text, [right, wrong]| text.replace(right, wrong));
        let source = wgpu::ShaderSource::Wgsl(text.into());
        let source = wgpu::ShaderModuleDescriptor { label: None, source };
        // SAFETY: only our own shaders come here, with no user's text in them. Their loops have
        // fixed bounds, they divide by no zero, and each index is clamped or bounded by the sizes
        // that the buffers were made with.
        let module = unsafe { device.create_shader_module_trusted(source, wgpu::ShaderRuntimeChecks::unchecked()) };
        let storage =
            |binding| entry(binding, BufferBindingType::Storage { read_only: binding <= shader.inputs }, false);
        let params = entry(0, BufferBindingType::Uniform, false);
        let entries: Vec<_> = [params].into_iter().chain((1..=shader.inputs + shader.outputs).map(storage)).collect();
        let layout = layout(device, &entries);
        let bind_group_layouts = &[Some(&layout), Some(&self.work_layout)];
        let whole = wgpu::PipelineLayoutDescriptor { label: None, bind_group_layouts, immediate_size: 0 };
        let compiled = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&device.create_pipeline_layout(&whole)),
            module: &module,
            entry_point: Some("main"),
            // Most of it is written before it is read, and the shaders clear the rest themselves.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        self.compile_time += start.elapsed();
        Pipeline { compiled, layout }
    }
}

impl Gpu {
    pub(super) fn pipeline(&self, shader: &Shader) -> Result<Pipeline> {
        let mut pipelines = lock(&self.pipelines);
        if let Some(pipeline) = pipelines.by_id.get(&shader.id) {
            return Ok(pipeline.clone());
        }
        let known = pipelines.by_source.get(&shader.source).cloned();
        let pipeline = known.unwrap_or_else(|| pipelines.compile(&self.device, shader));
        self.healthy()?;
        pipelines.by_source.insert(shader.source.clone(), pipeline.clone());
        pipelines.by_id.insert(shader.id, pipeline.clone());
        Ok(pipeline)
    }

    pub fn compile_time(&self) -> Duration {
        lock(&self.pipelines).compile_time
    }

    /// From now on, acts as a device that runs `wrong` wherever a shader says `right`.
    #[cfg(test)]
    pub fn tamper(&self, right: &'static str, wrong: &'static str) {
        let mut pipelines = lock(&self.pipelines);
        if pipelines.tampering.replace([right, wrong]).is_none() {
            pipelines.by_id.clear();
            pipelines.by_source.retain(|source, _| !source.contains(right));
        }
    }
}
