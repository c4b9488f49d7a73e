#include "backend/reference_candidates.h"

#include <limits>

#include "backend/camera_tables.h"
#include "backend/tables.h"
#include "ops/general.h"
#include "reference/normalize.h"
#include "reference/transformer.h"

namespace trefoil {
namespace {

void* input(const Arguments& arguments, std::size_t index) { return arguments.input(index).as(); }
void* output(const Arguments& arguments) { return arguments.output(0).as(); }

// Each returns the call to make at run time, holding the plan and its table.
auto call_for(const ConvolutionPlan& plan) {
  return [plan, table = make_table(plan)](const Arguments& at) {
    reference::convolution(
        plan, input(at, 0), input(at, 1),
        {table.data(), input(at, 2), at.input(plan.addend_input).as<float>(), at.input(plan.slopes_input).as<float>()},
        output(at));
  };
}

auto call_for(const MatMulPlan& plan) {
  return [plan, table = make_table(plan.product)](const Arguments& at) {
    reference::matmul(plan, table.data(), input(at, 0), input(at, 1), output(at));
  };
}

auto call_for(const BinaryPlan& plan) {
  return [plan](const Arguments& at) { reference::binary(plan, input(at, 0), input(at, 1), input(at, 2), output(at)); };
}

auto call_for(const MapPlan& plan) {
  return [plan, table = make_table(plan)](const Arguments& at) {
    reference::map(plan, table.data(), input(at, plan.source), output(at));
  };
}

auto call_for(const PoolPlan& plan) {
  return [plan](const Arguments& at) { reference::pool(plan, input(at, 0), output(at)); };
}

auto call_for(const MeanPlan& plan) {
  return [plan](const Arguments& at) { reference::mean(plan, input(at, 0), output(at)); };
}

auto call_for(const SoftmaxPlan& plan) {
  return [plan, table = make_table(plan)](const Arguments& at) {
    reference::softmax(plan, table.data(), input(at, 0), output(at));
  };
}

auto call_for(const ResizePlan& plan) {
  return [plan, table = make_table(plan)](const Arguments& at) {
    reference::resize(plan, table.data(), input(at, 0), output(at));
  };
}

auto call_for(const CameraPlan& plan) {
  return [plan, tables = CameraTables(plan)](const Arguments& at) {
    const auto channel = [&](int index) { return channel_address(plan, at, index).as<const std::uint8_t>(); };
    reference::camera(plan, tables.view(), {channel(0), channel(1), channel(2)}, output(at));
  };
}

auto call_for(const FormulaPlan& plan) {
  return [plan](const Arguments& at) {
    reference::formula(plan, {input(at, 0), input(at, 1), input(at, 2)}, output(at));
  };
}

auto call_for(const ReducePlan& plan) {
  return [plan](const Arguments& at) { reference::reduce(plan, input(at, 0), output(at)); };
}

auto call_for(const CumulativeSumPlan& plan) {
  return [plan](const Arguments& at) { reference::cumulative_sum(plan, input(at, 0), output(at)); };
}

auto call_for(const NormalizePlan& plan) {
  return [plan](const Arguments& at) {
    reference::typed::normalize<float>(plan, at.input(0).as<float>(), at.input(1).as<float>(), at.input(2).as<float>(),
                                       at.output(0).as<float>());
  };
}

auto call_for(const LowBitDensePlan& plan) {
  return [plan](const Arguments& at) {
    reference::typed::low_bit_dense<float>(plan, at.input(0).as<float>(), at.input(1).as<std::uint8_t>(),
                                           at.input(2).as<float>(), at.input(3).as<std::uint8_t>(),
                                           at.input(4).as<float>(), at.output(0).as<float>());
  };
}

auto call_for(const AttentionPlan& plan) {
  return [plan](const Arguments& at) {
    reference::typed::attention<float>(plan, at.input(0).as<float>(), at.input(1).as<float>(), at.input(2).as<float>(),
                                       at.input(3).as<float>(), at.output(0).as<float>());
  };
}

auto call_for(const RotaryPlan& plan) {
  return [plan](const Arguments& at) {
    reference::typed::rotary<float>(plan, at.input(0).as<float>(), at.input(1).as<float>(), at.input(2).as<float>(),
                                    at.output(0).as<float>());
  };
}

auto call_for(const TopKPlan& plan) {
  return [plan](const Arguments& at) { reference::top_k(plan, input(at, 0), at.output(0).as<std::int32_t>()); };
}

auto call_for(const GatherPlan& plan) {
  return [plan](const Arguments& at) -> Status {
    if (plan.range != IndexRange::Unchecked && at.reports_bad_indices) {
      const std::optional<std::int64_t> bad = reference::find_bad_index(plan, input(at, 1));
      if (bad) return ops::bad_index(*bad, plan.length, plan.range);
    }
    reference::gather(plan, input(at, 0), input(at, 1), output(at));
    return {};
  };
}

auto call_for(const ScatterPlan& plan) {
  return [plan](const Arguments& at) {
    reference::scatter(plan, input(at, 0), at.input(1).as<std::int32_t>(), input(at, 2), output(at));
  };
}

template <class Call>
class ReferenceKernel final : public Kernel {
 public:
  ReferenceKernel(const std::string& name, Call call) : Kernel(name), call_(std::move(call)) {}

  Status run(const Arguments& arguments) const override {
    if constexpr (std::is_void_v<decltype(call_(arguments))>) {
      call_(arguments);
      return {};
    } else {
      return call_(arguments);
    }
  }

 private:
  Call call_;
};

}  // namespace

template <class Plan>
Candidate<Plan> reference_candidate() {
  // The others decline narrow floats, so that those are widened for a faster F32 kernel.
  constexpr bool kTakesNarrow =
      std::is_same_v<Plan, BinaryPlan> || std::is_same_v<Plan, MapPlan> || std::is_same_v<Plan, CameraPlan>;
  return {"reference", [](const Plan& plan) { return kTakesNarrow || has_no_narrow_floats(plan); },
          [](const Plan& /*plan*/) { return std::numeric_limits<double>::max(); },
          [](const Plan& plan, const std::string& name) {
            return new_kernel<ReferenceKernel<decltype(call_for(plan))>>(name, call_for(plan));
          }};
}

Candidate<MapPlan> reference_copy_candidate() {
  return {"reference", [](const MapPlan& /*plan*/) { return true; },
          [](const MapPlan& /*plan*/) { return std::numeric_limits<double>::max(); },
          [](const MapPlan& plan, const std::string& name) {
            const auto call = [plan](const Arguments& at) {
              reference::copy(plan, input(at, plan.source), output(at));
            };
            return new_kernel<ReferenceKernel<decltype(call)>>(name, call);
          }};
}

#define TREFOIL_INSTANTIATE_REFERENCE(Plan) template Candidate<Plan> reference_candidate();
TREFOIL_PRIMITIVE_PLANS(TREFOIL_INSTANTIATE_REFERENCE)

}  // namespace trefoil
