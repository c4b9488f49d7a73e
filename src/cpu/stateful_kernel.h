// What the kernels of the layers with state have in common.
#pragma once

#include "cpu/cpu_device.h"
#include "cpu/packed_matrix.h"
#include "cpu/stateful.h"

namespace trefoil::cpu {

/// Packs constant weights once, into the persistent workspace, and others at each run, into the temporary one.
class StatefulKernel : public Kernel {
 public:
  WorkspaceSize workspace() const final;
  bool packs(size_t input) const final { return is_packed_once_ && (packed_inputs_ >> input & 1) != 0; }
  Status prepare(const Arguments& arguments) const final;
  Status run(const Arguments& arguments) const final;

 protected:
  /// `packed_inputs` has a bit for each input that only `pack` reads.
  StatefulKernel(const std::string& name, const CpuDevice& device, const simd::CellKernels& kernels, ops::Inputs inputs,
                 std::uint32_t packed_inputs);

  virtual void pack(const Arguments& arguments, std::byte* packed) const = 0;
  virtual void compute(const Arguments& arguments, const std::byte* packed) const = 0;

  /// Calls visit(first, last) on ranges of the units that start at whole panels, in parallel if that pays. Each worker
  /// gets one range, so that its cache can keep those weights from one step to the next.
  template <class Visit>
  void for_units(size_t units, double cycles, const Visit& visit) const {
    const size_t panels = divide_up(units, simd::kWidestPanel);
    const size_t parts = std::min(panels, device_.workers());
    device_.for_ranges(parts, cycles / static_cast<double>(parts), [&](size_t first, size_t last, size_t /*worker*/) {
      const auto unit_at = [&](std::uint64_t part) {
        return std::min(static_cast<size_t>(panels * part / parts) * simd::kWidestPanel, units);
      };
      visit(unit_at(first), unit_at(last));
    });
  }

  const CpuDevice& device_;
  const simd::CellKernels& kernels_;
  const size_t size_;         ///< of an element of the input and the output
  const size_t memory_size_;  ///< of an element of a gate, a cell or an SVDF's memory
  /// The constructor of each kind of kernel fills these two.
  WorkspaceLayout layout_;
  WorkspaceLayout packed_;

 private:
  std::uint32_t packed_inputs_;
  bool is_packed_once_ = true;
};

/// A candidate for each product, with the cells of its type.
template <class Concrete, class Plan>
KernelTable<StatefulLayer<Plan>> candidate_per_product(const CpuDevice& device, const char* what) {
  using Layer = StatefulLayer<Plan>;
  KernelTable<Layer> table;
  for (const simd::PanelKernel* product : device.processor().panels()) {
    for (const simd::CellKernels* cells : device.processor().cells()) {
      if (cells->type != product->type) continue;
      Candidate<Layer>& candidate = table.emplace_back();
      candidate.packing = candidate.name = join({product->name, "_", what});
      candidate.accepts = [product](const Layer& layer) { return layer.inputs[0]->data_type() == product->type; };
      candidate.cost = no_cost<Layer>;
      candidate.make = [&device, product, cells](const Layer& layer, const std::string& name) {
        return new_kernel<Concrete>(name, device, *product, *cells, layer.plan, layer.inputs);
      };
    }
  }
  return table;
}

}  // namespace trefoil::cpu
