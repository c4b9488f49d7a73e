#include "cpu/cpu_device.h"

#include "cpu/cpu.h"
#include "cpu/fused_floats.h"
#include "cpu/thread_pool.h"

namespace trefoil::cpu {
namespace {

// On Arm, detection reads a file for each core. The result is never destroyed, as a static Context may outlive it.
const Processor& this_processor() {
  static const Processor* const processor = new Processor(Processor::detect());
  return *processor;
}

}  // namespace

bool has_vector_kernels() { return this_processor().has_vectors; }

CpuDevice::CpuDevice(Processor processor, std::shared_ptr<Scheduler> scheduler)
    : HostDevice(
          join({processor.features, "; ", scheduler->workers(), scheduler->workers() == 1 ? " thread" : " threads"})),
      processor_(std::move(processor)),
      scheduler_(std::move(scheduler)),
      workers_(scheduler_->workers()) {}

const simd::TypeKernels* CpuDevice::type_kernels(DataType type) const {
  for (const simd::TypeKernels* kernels : processor_.reductions()) {
    if (kernels->type == type) return kernels;
  }
  return nullptr;
}

size_t CpuDevice::items_for(double cycles) const {
  // A worker's first item gains all its time, while further ones only even out the shares.
  constexpr double kLeastCyclesPerWorker = 2000;
  constexpr double kLeastCyclesPerItem = 4000;
  constexpr double kMostItemsPerWorker = 16;
  if (workers_ == 1) return 1;
  const double each = std::min(cycles / kLeastCyclesPerItem / static_cast<double>(workers_), kMostItemsPerWorker);
  return each >= 1 ? static_cast<size_t>(each) * workers_
                   : std::clamp<size_t>(static_cast<size_t>(cycles / kLeastCyclesPerWorker), 1, workers_);
}

const char* short_name(DataType type) {
  switch (type) {
    case DataType::F32:
      return "f32";
    case DataType::F16:
      return "f16";
    case DataType::QASYMM8:
      return "u8";
    case DataType::QASYMM8_SIGNED:
      return "s8";
    case DataType::QSYMM16:
      return "i16";
    case DataType::S32:
      return "s32";
    default:
      return "byte";
  }
}

Result<std::shared_ptr<Device>> open_device(const ContextOptions& options) {
  TREFOIL_LET(scheduler, options.scheduler ? options.scheduler : make_thread_pool(options.threads));
  if (scheduler->workers() < 1) return invalid("a scheduler needs at least one worker", "got ", scheduler->workers());
  return std::shared_ptr<Device>(std::make_shared<CpuDevice>(this_processor(), scheduler));
}

}  // namespace trefoil::cpu
