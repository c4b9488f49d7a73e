// An OpenCL driver that keeps memory and counts calls, but runs no kernel. It is built as libOpenCL.so.1, so a program
// that links it finds no other.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "opencl/driver.h"

namespace trefoil::test {

struct Stub {
  // What it pretends to be.
  cl_uint platforms = 1;
  cl_device_type type = CL_DEVICE_TYPE_GPU;
  std::string name = "Mali-G610 r0p0";
  std::string version = "OpenCL 1.2";
  std::string driver_version = "1";
  std::string extensions;
  bool has_compiler = true;
  std::size_t image_texels = 0;  ///< Kernels that read images need a check, which none passes here.
  std::size_t largest_work_group = 256;
  std::size_t largest_buffer = 1 << 28;
  std::size_t parameter_bytes = 1024;
  cl_device_local_mem_type local_memory = CL_GLOBAL;
  bool accepts_binaries = true;
  std::string refused_option;   ///< programs with it do not compile
  bool knows_coherence = true;  ///< of dma-bufs
  bool ends_commands_only_on_wait = false;
  bool survives_foreign_binaries = false;
  cl_command_queue_properties queue_properties = 0;
  std::string missing_function;  ///< only through the shim

  /// So many calls that can fail succeed, and the next gives `failure`. Negative for never.
  int calls_until_failure = -1;
  cl_int failure = CL_OUT_OF_RESOURCES;
  /// The process is killed in this call, once a program with `fatal_option` has been given to the compiler.
  std::string fatal_call;
  std::string fatal_option;

  // What happened.
  bool is_enabled = false;
  std::map<std::string_view, int> calls;
  int live_objects = 0;
  int coherent_imports = 0;
  std::string all_options;
  std::vector<std::intptr_t> import_types;
};

Stub& stub();

}  // namespace trefoil::test
