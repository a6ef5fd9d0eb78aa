//! Asks a Vulkan driver how much of a shader does not fit in registers. Mesa's Radeon driver can compile for a card that
//! is not there, though wgpu cannot open such a device.

use ash::khr::pipeline_executable_properties as statistics;
use ash::vk;

/// For SPIR-V with the bindings of a [`Shader`](crate::backend::gpu::Shader) that has this many buffers.
pub fn spilled_bytes(words: &[u32], buffers: u32) -> u64 {
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
    let (extensions, features) =
        ([statistics::NAME.as_ptr()], vk::PhysicalDeviceFeatures::default().shader_int64(true));
    let mut wants_statistics =
        vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default().pipeline_executable_info(true);
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let device = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
    let device = device.enabled_features(&features).push_next(&mut wants_statistics);
    let binding = |number: u32| {
        let kind = if number == 0 { vk::DescriptorType::UNIFORM_BUFFER } else { vk::DescriptorType::STORAGE_BUFFER };
        let binding = vk::DescriptorSetLayoutBinding::default().binding(number).descriptor_type(kind);
        binding.descriptor_count(1).stage_flags(vk::ShaderStageFlags::COMPUTE)
    };
    // SAFETY: each handle is used only with the device that made it, while the library is loaded, and the SPIR-V is valid.
    // Nothing is destroyed or unloaded, since the process is only a test's.
    unsafe {
        let library = Box::leak(Box::new(ash::Entry::load().unwrap()));
        let instance = vk::InstanceCreateInfo::default().application_info(&application);
        let instance = library.create_instance(&instance, None).unwrap();
        let device = instance.create_device(instance.enumerate_physical_devices().unwrap()[0], &device, None).unwrap();
        let groups = [buffers, 1].map(|last| {
            let bindings = Vec::from_iter((0..=last).map(binding));
            device
                .create_descriptor_set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings), None)
                .unwrap()
        });
        let layout =
            device.create_pipeline_layout(&vk::PipelineLayoutCreateInfo::default().set_layouts(&groups), None).unwrap();
        let module = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None).unwrap();
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(c"main");
        let wanted = vk::ComputePipelineCreateInfo::default().flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR);
        let wanted = [wanted.stage(stage).layout(layout)];
        let pipelines = device.create_compute_pipelines(vk::PipelineCache::null(), &wanted, None);
        let executable = vk::PipelineExecutableInfoKHR::default().pipeline(pipelines.unwrap()[0]);
        let asker = statistics::Device::new(&instance, &device);
        let found = asker.get_pipeline_executable_statistics(&executable).unwrap();
        found
            .iter()
            .find(|statistic| statistic.name_as_c_str() == Ok(c"Scratch size"))
            .expect("it is Mesa's driver")
            .value
            .u64
    }
}
