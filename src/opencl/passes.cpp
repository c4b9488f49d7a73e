#include "opencl/passes.h"

namespace trefoil::opencl {

Status Passes::add(Result<Launch> launch, std::initializer_list<Slot> tensors) {
  TREFOIL_TRY(launch.status());
  passes_.push_back({*std::move(launch), tensors});
  return {};
}

Status Passes::run(const Arguments& arguments) const {
  for (const auto& [launch, tensors] : passes_) {
    Address at[4];
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const auto [kind, index] = tensors[i];
      at[i] = kind == Slot::Kind::Input    ? arguments.input(index)
              : kind == Slot::Kind::Output ? arguments.output(0)
                                           : arguments.temporary + index;
    }
    TREFOIL_TRY(tensors.size() == 2   ? launch.enqueue(arguments, {at[0], at[1]})
                : tensors.size() == 3 ? launch.enqueue(arguments, {at[0], at[1], at[2]})
                                      : launch.enqueue(arguments, {at[0], at[1], at[2], at[3]}));
  }
  return {};
}

}  // namespace trefoil::opencl
