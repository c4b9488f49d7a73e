// Running a small case on a device and on the reference.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "core/dispatch.h"
#include "opencl/small_cases.h"

namespace trefoil::opencl {
namespace {

using HostBytes = std::vector<std::byte>;

// Each tensor has this much before and after it, to show a wrong offset or a stray write.
constexpr std::size_t kMargin = kAlignment;

HostBytes made_up(SmallCase::Operand operand, std::minstd_rand& generator) {
  const std::size_t size = element_size(operand.type);
  HostBytes bytes(size * operand.count + 2 * kMargin);
  for (std::size_t at = 0; at < bytes.size(); at += size) {
    const auto bits = static_cast<std::int32_t>(generator() >> 8 & 0xFFFF);
    if (is_float(operand.type)) {
      // Products of quarters add up exactly even in half, so no tolerance has to hide a missing term.
      const float value =
          operand.type == DataType::F32 ? static_cast<float>(bits) / 32768 - 1 : static_cast<float>(bits % 9 - 4) / 4;
      with_float_type(operand.type, [&](auto element) {
        element = static_cast<decltype(element)>(value);
        std::memcpy(&bytes[at], &element, sizeof element);
      });
    } else {
      // Narrow integers take any value, and a bias stays near the size of a sum. The device is little-endian.
      const std::int64_t value = bits - 32768;
      std::memcpy(&bytes[at], &value, size);
    }
  }
  return bytes;
}

float real_at(const HostBytes& bytes, DataType type, std::size_t at) {
  return with_float_type(type, [&](auto element) {
    std::memcpy(&element, &bytes[at], sizeof element);
    return static_cast<float>(element);
  });
}

// Integers must be equal, and floats within a share of the largest output, as the errors of Winograd's method are.
Status compare_outputs(DataType type, const HostBytes& actual, const HostBytes& expected) {
  const std::size_t size = element_size(type);
  const std::size_t end = expected.size() - kMargin;
  float tolerance = 0;
  for (std::size_t at = kMargin; at < end && is_float(type); at += size) {
    const float share = type == DataType::F32 ? 0x1p-11F : type == DataType::F16 ? 0x1p-8F : 0x1p-6F;
    const float wanted = real_at(expected, type, at);
    if (std::isfinite(wanted)) tolerance = std::max(tolerance, share * std::fabs(wanted));
  }
  std::size_t wrong = 0;
  for (std::size_t at = 0; at < expected.size(); at += size) {
    if (std::memcmp(&actual[at], &expected[at], size) == 0) continue;
    if (at < kMargin || at >= end) return failure(StatusCode::DeviceError, "it wrote outside its output");
    if (is_float(type)) {
      const float got = real_at(actual, type, at);
      const float wanted = real_at(expected, type, at);
      if (std::fabs(got - wanted) <= tolerance || (std::isnan(got) && std::isnan(wanted))) continue;
    }
    ++wrong;
  }
  if (wrong == 0) return {};
  return {StatusCode::DeviceError, join({wrong, " of ", (end - kMargin) / size, " results were wrong"})};
}

}  // namespace

Status compare_with_reference(Device& device, const Kernel& kernel, const SmallCase& small_case) {
  std::minstd_rand generator;
  constexpr std::size_t kTensors = SmallCase::kInputs + SmallCase::kOutputs;
  SmallCase::Operand operands[kTensors];
  std::copy(small_case.outputs.begin(), small_case.outputs.end(),
            std::copy(small_case.inputs.begin(), small_case.inputs.end(), operands));
  HostBytes given[kTensors];
  HostBytes expected[kTensors];
  Memory buffers[kTensors];
  FixedArguments on_host;
  FixedArguments on_device;
  for (std::size_t i = 0; i < kTensors; ++i) {
    Address& host = (i < SmallCase::kInputs ? on_host.inputs : on_host.outputs).emplace_back();
    Address& place = (i < SmallCase::kInputs ? on_device.inputs : on_device.outputs).emplace_back();
    if (operands[i].type == DataType::Unknown) continue;
    expected[i] = given[i] = made_up(operands[i], generator);
    TREFOIL_LET(buffer, device.allocate(given[i].size() + kMargin));
    buffers[i] = buffer;
    host = {expected[i].data(), kMargin};
    place = buffer.address() + kMargin;
  }
  small_case.run_reference(small_case.plan, on_host);
  TREFOIL_LET(temporary, device.allocate(kMargin + kernel.workspace().temporary));
  TREFOIL_LET(persistent, device.allocate(kMargin + kernel.workspace().persistent));
  on_device.temporary = temporary.address() + kMargin;
  on_device.persistent = persistent.address() + kMargin;

  // A kernel may take another path where its input is aligned only to an element, so it runs both ways.
  for (const std::size_t shift : {std::size_t{0}, element_size(operands[0].type)}) {
    on_device.inputs[0].offset = kMargin + shift;
    for (std::size_t i = 0; i < kTensors; ++i) {
      if (given[i].empty()) continue;
      TREFOIL_TRY(device.write(buffers[i].address() + (i == 0 ? shift : 0), given[i].data(), given[i].size()));
    }
    TREFOIL_TRY(kernel.prepare(on_device));
    TREFOIL_TRY(kernel.run(on_device));
    for (std::size_t i = SmallCase::kInputs; i < kTensors && !expected[i].empty(); ++i) {
      HostBytes actual(expected[i].size());
      TREFOIL_TRY(device.read(buffers[i].address(), actual.data(), actual.size()));
      TREFOIL_TRY(compare_outputs(operands[i].type, actual, expected[i]));
    }
  }
  return {};
}

}  // namespace trefoil::opencl
