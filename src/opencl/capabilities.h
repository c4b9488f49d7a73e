// What a device offers beyond OpenCL 1.2, and which defaults suit it.
#pragma once

#include <array>
#include <string>

#include "opencl/driver.h"

namespace trefoil::opencl {

enum class Family { Bifrost, Valhall, Adreno, OtherGpu, Cpu };

/// The instructions behind a matrix product. cl_kernels/common/steps.cl has the same numbers.
enum class MultiplyBy { Plain, Half, KhronosDot, ArmDot, ArmDotAccumulate, ArmMatrix };

struct Capabilities {
  static Capabilities of(const Driver& driver, cl_device_id id);

  bool is_mali() const { return family == Family::Bifrost || family == Family::Valhall; }

  std::string name;         ///< with the model, which Adreno's drivers may give only in their version
  std::string driver_name;  ///< as the driver gives it, and as older tuning files have it
  std::string description;  ///< for people
  std::string identity;     ///< changes with anything that could change a compiled program
  Family family = Family::OtherGpu;
  int compute_units = 1;
  std::array<std::size_t, 2> largest_work_group{};
  bool has_few_registers = false;  ///< Midgard, and Adreno before the 600 series
  bool has_local_memory = false;   ///< on the chip, and not merely a part of global memory
  int load_alignment = 16;         ///< the bytes to which a 16-byte load must be aligned to stay whole

  bool has_int64 = true;
  bool has_half = false;
  bool pairs_halves = false;  ///< in one register, as Arm's compiler does and Mesa's does not
  MultiplyBy dot = MultiplyBy::Plain;
  MultiplyBy second_dot = MultiplyBy::Plain;  ///< Arm's beside Khronos's, in case that does not compile
  bool has_matrix_multiply = false;           ///< Arm's
  std::size_t image_texels = 0;               ///< the most that an image over a buffer can have; 0 without images

  bool shares_host_memory = false;
  bool imports_host_memory = false;
  bool imports_dma_buf = false;
  bool imports_hardware_buffer = false;

  /// Comes before every program. Tests use it to stand in for instructions that their device lacks.
  std::string preamble;
};

}  // namespace trefoil::opencl
