#include "opencl/capabilities.h"

#include <algorithm>

#include "core/error.h"

namespace trefoil::opencl {
namespace {

bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

// "630" from "OpenCL 2.0 Adreno(TM) 630". It is empty for other devices.
std::string adreno_model(const std::string& version) {
  constexpr std::string_view kBrand = "Adreno(TM) ";
  const std::size_t brand = version.find(kBrand);
  if (brand == std::string::npos) return {};
  const std::size_t start = brand + kBrand.size();
  return version.substr(start, version.find(' ', start) - start);
}

// Midgard, the Mali-T series, shares Bifrost's defaults, and everything after Valhall shares Valhall's.
Family family_of(cl_device_type type, const std::string& name, const std::string& version) {
  if ((type & CL_DEVICE_TYPE_GPU) == 0) return (type & CL_DEVICE_TYPE_CPU) != 0 ? Family::Cpu : Family::OtherGpu;
  if (contains(version, "Adreno")) return Family::Adreno;
  const std::size_t start = name.find("Mali-");
  if (start == std::string::npos) return contains(name, "Immortalis") ? Family::Valhall : Family::OtherGpu;
  const std::string model = name.substr(start + 5, name.find_first_not_of("0123456789", start + 6) - start - 5);
  for (const char* bifrost : {"G31", "G51", "G52", "G71", "G72", "G76"}) {
    if (model == bifrost) return Family::Bifrost;
  }
  return model.rfind('T', 0) == 0 ? Family::Bifrost : Family::Valhall;
}

std::string describe(const Capabilities& device, const std::string& version) {
  constexpr const char* kFamilies[] = {"Bifrost GPU", "Valhall GPU", "Adreno GPU", "GPU", "CPU"};
  return join({device.name, ", ", kFamilies[static_cast<int>(device.family)], " with ", device.compute_units,
               device.compute_units == 1 ? " compute unit, " : " compute units, ", device.has_half ? "fp16, " : "",
               device.dot != MultiplyBy::Plain ? "dot product, " : "",
               device.has_matrix_multiply ? "matrix multiply, " : "", version});
}

}  // namespace

Capabilities Capabilities::of(const Driver& driver, cl_device_id id) {
  const auto text = [&](cl_device_info name) { return query_text(driver.clGetDeviceInfo, id, name); };
  const std::string extensions = " " + text(CL_DEVICE_EXTENSIONS) + " ";
  const auto has = [&](const char* extension) { return contains(extensions, join({" ", extension, " "})); };
  const std::string version = text(CL_DEVICE_VERSION);

  Capabilities device;
  device.name = device.driver_name = text(CL_DEVICE_NAME);
  const std::string adreno = adreno_model(version);
  if (!contains(device.name, adreno)) device.name += " " + adreno;
  device.identity = join({device.name, "\n", version, "\n", text(CL_DRIVER_VERSION), "\n", sizeof(void*)});
  device.family = family_of(query<cl_device_type>(driver.clGetDeviceInfo, id, CL_DEVICE_TYPE), device.name, version);
  device.compute_units = std::max(query<cl_int>(driver.clGetDeviceInfo, id, CL_DEVICE_MAX_COMPUTE_UNITS), 1);
  // The answer has an entry for each dimension, of which devices have 3 or 4.
  const auto sizes = query<std::array<std::size_t, 16>>(driver.clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  device.largest_work_group = {sizes[0], sizes[1]};
  device.has_few_registers = contains(device.name, "Mali-T") || (!adreno.empty() && adreno[0] < '6');
  device.has_local_memory =
      query<cl_device_local_mem_type>(driver.clGetDeviceInfo, id, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL;
  if (device.is_mali()) device.load_alignment = 4;

  device.has_int64 = text(CL_DEVICE_PROFILE) != "EMBEDDED_PROFILE" || has("cles_khr_int64");
  device.has_half = has("cl_khr_fp16");
  device.pairs_halves = device.is_mali() && !contains(device.name, "Panfrost");
  // Compilers declare Khronos's functions only in OpenCL C 3.
  const bool is_version_3 = version.rfind("OpenCL 3", 0) == 0;
  device.dot = has("cl_arm_integer_dot_product_accumulate_int8") ? MultiplyBy::ArmDotAccumulate
               : has("cl_arm_integer_dot_product_int8")          ? MultiplyBy::ArmDot
                                                                 : MultiplyBy::Plain;
  if (has("cl_khr_integer_dot_product") && is_version_3) {
    device.second_dot = device.dot;
    device.dot = MultiplyBy::KhronosDot;
  }
  device.has_matrix_multiply = has("cl_arm_matrix_multiply");
  if (query<cl_bool>(driver.clGetDeviceInfo, id, CL_DEVICE_IMAGE_SUPPORT) != 0) {
    device.image_texels = query<std::size_t>(driver.clGetDeviceInfo, id, CL_DEVICE_IMAGE_MAX_BUFFER_SIZE);
  }
  device.shares_host_memory = query<cl_bool>(driver.clGetDeviceInfo, id, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0;
  device.imports_host_memory = has("cl_arm_import_memory_host");
  device.imports_dma_buf = has("cl_arm_import_memory_dma_buf");
  device.imports_hardware_buffer = has("cl_arm_import_memory_android_hardware_buffer");
  device.description = describe(device, version);
  return device;
}

}  // namespace trefoil::opencl
