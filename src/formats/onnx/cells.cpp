#include "formats/onnx/cells.h"

#include <strings.h>

#include <algorithm>

#include "graph/decompositions/decompositions.h"
#include "reference/dot.h"
#include "reference/formula.h"

namespace trefoil::onnx {
namespace {

struct GateFunctionName {
  const char* name;
  int parameters = 0;
  float alpha = 0;
  float beta = 0;
};

// In the order of GateFunction::Kind, with the defaults of the operators that have the same names.
constexpr GateFunctionName kGateFunctions[] = {
    {"Sigmoid"},
    {"Tanh"},
    {"Relu"},
    {"Softsign"},
    {"Softplus"},
    {"LeakyRelu", 1, 0.01F},
    {"ThresholdedRelu", 1, 1},
    {"Elu", 1, 1},
    {"Affine", 2, 1, 0},
    {"ScaledTanh", 2, 1, 1},
    {"HardSigmoid", 2, 0.2F, 0.5F},
};

// What one sequence reads and writes while it runs.
struct CellRun {
  const Cell& cell;
  std::int32_t units;
  const float* weights;
  const float* bias;
  const float* peepholes;
  float* state;
  float* memory;
  float* scratch;                   ///< one for each unit
  const float* of_input = nullptr;  ///< this step's product with the input, and its bias

  float recalled(int gate, std::int32_t unit, const float* values) const {
    const std::int32_t row = gate * units + unit;
    return reference::typed::dot(bias[row], weights + row * units, values, units);
  }
  float sum(int gate, std::int32_t unit) const { return of_input[gate * units + unit] + recalled(gate, unit, state); }
  float activated(int function, float x) const {
    return cell.functions[function](std::clamp(x, -cell.clip, cell.clip));
  }

  // The gates are update, reset and candidate.
  void gru_step(float* output) const {
    for (std::int32_t unit = 0; unit < units; ++unit) {
      scratch[unit] = activated(0, sum(1, unit)) * (cell.resets_after_product ? 1 : state[unit]);
    }
    for (std::int32_t unit = 0; unit < units; ++unit) {
      const float of_state =
          cell.resets_after_product ? scratch[unit] * recalled(2, unit, state) : recalled(2, unit, scratch);
      const float update = activated(0, sum(0, unit));
      output[unit] = update * state[unit] + (1 - update) * activated(1, of_input[2 * units + unit] + of_state);
    }
  }

  // The gates are input, output, forget and candidate.
  float lstm_unit(std::int32_t unit) const {
    const auto gate = [&](int index) {
      return activated(0, sum(index, unit) + peepholes[index * units + unit] * memory[unit]);
    };
    const float admit = gate(0);
    const float forget = cell.couples_gates ? 1 - admit : gate(2);
    memory[unit] = forget * memory[unit] + admit * activated(1, sum(3, unit));
    return gate(1) * cell.functions[2](memory[unit]);
  }

  void step(float* output) const {
    if (cell.gates == 3) {
      gru_step(output);
    } else {
      for (std::int32_t unit = 0; unit < units; ++unit) {
        output[unit] = cell.gates == 4 ? lstm_unit(unit) : activated(0, sum(0, unit));
      }
    }
    std::copy_n(output, units, state);
  }
};

Status run_cell(const Cell& cell, LambdaInputs in, LambdaOutputs out) {
  enum { kProducts, kWeights, kBias, kState, kMemory, kPeepholes, kLengths };
  const auto input = [&](int index) { return static_cast<const float*>(in[index].data); };
  const auto output = [&](int index) { return static_cast<float*>(out[index].data); };
  const Shape& shape = out[0].info->shape();
  const std::int32_t steps = shape[0];
  const std::int32_t batch = shape[1];
  const std::int32_t units = shape[2];
  std::fill_n(output(0), steps * batch * units, 0.0F);
  for (std::int32_t sequence = 0; sequence < batch; ++sequence) {
    const std::int64_t length = static_cast<const std::int64_t*>(in[kLengths].data)[sequence];
    TREFOIL_TRY(check_length(length, steps));
    const std::int32_t first = sequence * units;
    CellRun run{cell,     units, input(kWeights), input(kBias), input(kPeepholes), output(1) + first, output(2) + first,
                output(3)};
    // As in ONNX Runtime, an empty sequence ends with zeros and not with its initial state.
    for (std::int32_t unit = 0; unit < units; ++unit) {
      run.state[unit] = length > 0 ? input(kState)[first + unit] : 0;
      run.memory[unit] = length > 0 ? input(kMemory)[first + unit] : 0;
    }
    for (std::int64_t turn = 0; turn < length; ++turn) {
      const std::int64_t row = (cell.runs_backwards ? length - 1 - turn : turn) * batch + sequence;
      run.of_input = input(kProducts) + row * cell.gates * units;
      run.step(output(0) + row * units);
    }
  }
  return {};
}

}  // namespace

float GateFunction::operator()(float x) const {
  // clang-format off
  switch (kind) {
    case Kind::Sigmoid: return 1 / (1 + std::exp(-x));
    case Kind::Tanh: return std::tanh(x);
    case Kind::Relu: return std::max(x, 0.0F);
    case Kind::Softsign: return x / (1 + std::abs(x));
    case Kind::Softplus: return reference::typed::real_formula(Formula::Softplus, x, x);
    case Kind::LeakyRelu: return x < 0 ? alpha * x : x;
    case Kind::ThresholdedRelu: return x <= alpha ? 0 : x;
    case Kind::Elu: return x < 0 ? alpha * std::expm1(x) : x;
    case Kind::Affine: return alpha * x + beta;
    case Kind::ScaledTanh: return alpha * std::tanh(beta * x);
    case Kind::HardSigmoid: return std::clamp(alpha * x + beta, 0.0F, 1.0F);
  }
  // clang-format on
  return x;
}

std::vector<GateFunction> read_gate_functions(NodeImport& n, std::size_t count) {
  const Attribute* listed = n.attribute("activations");
  if (listed == nullptr || listed->texts.empty()) return {};
  if (!n.require(listed->texts.size() >= count, "each direction needs all its activations")) return {};
  // Each list of parameters has entries only for the functions that take that parameter.
  std::size_t used[2] = {};
  const auto next = [&](int which, float otherwise) {
    const Attribute* numbers = n.attribute(which == 0 ? "activation_alpha" : "activation_beta");
    return numbers != nullptr && used[which] < numbers->floats.size() ? numbers->floats[used[which]++] : otherwise;
  };
  std::vector<GateFunction> functions;
  for (std::size_t i = 0; i < count; ++i) {
    const auto has_name = [&](const GateFunctionName& f) { return strcasecmp(f.name, listed->texts[i].c_str()) == 0; };
    const auto* found = std::find_if(std::begin(kGateFunctions), std::end(kGateFunctions), has_name);
    if (found == std::end(kGateFunctions)) {
      std::string accepted;
      for (const GateFunctionName& f : kGateFunctions) accepted += join({accepted.empty() ? "" : ", ", f.name});
      n.refuse_attribute("an activation", listed->texts[i], accepted.c_str());
      return {};
    }
    functions.push_back({static_cast<GateFunction::Kind>(found - kGateFunctions),
                         found->parameters > 0 ? next(0, found->alpha) : 0,
                         found->parameters > 1 ? next(1, found->beta) : 0});
  }
  return functions;
}

Status check_length(std::int64_t length, std::int32_t steps) {
  if (length >= 0 && length <= steps) return {};
  return invalid("a sequence's length is out of range", "got ", length, "; accepted: 0 to ", steps);
}

std::vector<ValueId> run_cell_on_host(NodeImport& n, const Cell& cell, const Pass& pass, ValueId peepholes,
                                      ValueId lengths) {
  const auto real = [&](ValueId id) { return n.convert(id, DataType::F32); };
  const Shape sequence = n.shape(pass.sequence);
  const std::int32_t units = n.shape(pass.state)[1];
  // The products with the input do not depend on the state, so one dense layer makes them all, on any backend.
  const ValueId products =
      n.add(op::FullyConnected{{}, true}, {real(pass.sequence), real(pass.weights), real(pass.input_bias)});
  const TensorInfo last({sequence[1], units}, DataType::F32);
  std::vector<ValueId> results = decompositions::try_on_host(
      n,
      {products, real(pass.recurrent_weights), real(pass.recurrent_bias), real(pass.state), real(pass.cell),
       real(peepholes), n.convert(lengths, DataType::S64)},
      {{{sequence[0], sequence[1], units}, DataType::F32}, last, last, {Shape{units}, DataType::F32}},
      [cell](LambdaInputs in, LambdaOutputs out) { return run_cell(cell, in, out); });
  results.resize(cell.gates == 4 ? 3 : 2);
  for (ValueId& result : results) result = n.convert(result, n.type(pass.sequence));
  return results;
}

}  // namespace trefoil::onnx
