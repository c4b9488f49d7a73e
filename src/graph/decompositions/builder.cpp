// The builder's nodes, constants and movement. Its element-wise part is in arithmetic.cpp.
#include "graph/decompositions/builder.h"

#include <algorithm>

#include "backend/host_device.h"
#include "core/dispatch.h"
#include "ops/checks.h"

namespace trefoil::decompositions {
namespace {

// NaN gives 0.
template <class Integer>
Integer saturated(double value) {
  using Range = std::numeric_limits<Integer>;
  if (value >= static_cast<double>(Range::max())) return Range::max();
  return value > static_cast<double>(Range::min()) ? static_cast<Integer>(value) : value <= 0 ? Range::min() : 0;
}

}  // namespace

bool Builder::check(const Status& status) {
  if (ok()) status_ = status;
  return ok();
}

ValueId Builder::fail(const Status& status) {
  check(status);
  return kNoValue;
}

TensorInfo Builder::info(ValueId id) const { return id != kNoValue ? graph_.values[id].info : TensorInfo(); }

int Builder::axis(ValueId id, int counted_from_either_end) {
  return check(ops::check_axis(counted_from_either_end, rank(id))) ? ops::wrap_axis(counted_from_either_end, rank(id))
                                                                   : 0;
}

std::vector<ValueId> Builder::add_node(graph::Operation operation, std::vector<ValueId> inputs,
                                       const std::vector<TensorInfo>& outputs) {
  std::vector<ValueId> results;
  if (ok()) {
    for (ValueId& id : inputs) id = current(id);
    for (const TensorInfo& like : outputs) {
      results.push_back(graph_.add_value({name_, TensorInfo(like.data_type(), like.quantization())}));
    }
    check(graph_.add_node({std::move(operation), std::move(inputs), results}));
  }
  return ok() ? results : std::vector<ValueId>(outputs.size(), kNoValue);
}

ValueId Builder::add_node(graph::Operation operation, std::vector<ValueId> inputs, const TensorInfo& like) {
  const auto* evaluate = operation.as<ops::Evaluate>();
  const bool has_own_type = operation.as<ops::TopK>() != nullptr || operation.as<op::Dequantize>() != nullptr ||
                            (evaluate != nullptr && is_comparison(evaluate->formula));
  const auto model = std::find_if(inputs.begin(), inputs.end(), [&](ValueId id) { return is_quantized(type(id)); });
  const bool inherits = like.data_type() == DataType::Unknown && !has_own_type && model != inputs.end();
  const std::vector<TensorInfo> outputs{inherits ? info(*model) : like};
  return add_node(std::move(operation), std::move(inputs), outputs)[0];
}

ValueId Builder::current(ValueId id) const {
  const auto found = renamed_.find(id);
  return found != renamed_.end() ? found->second : id;
}

Status Builder::finish(ValueId result, ValueId target) {
  const TensorInfo wanted = info(target);
  if (wanted.data_type() != DataType::Unknown) result = convert(result, wanted);
  if (result == kNoValue) check(invalid("an input is missing"));
  if (!ok()) return status_;
  // A node of our own that nothing reads yet can write the target itself, and so stays open to fusion.
  std::vector<ValueId> none;
  std::vector<ValueId>& latest = result >= first_value_ && !graph_.nodes.empty() ? graph_.nodes.back().outputs : none;
  const auto place = std::find(latest.begin(), latest.end(), result);
  if (place == latest.end()) {
    graph_.values[target].info = {};
    check(graph_.add_node({graph::Operation(op::Reshape{shape(result)}), {current(result)}, {target}}));
    return status_;
  }
  graph_.values[target].info = info(result);
  graph_.values[result].name.clear();
  *place = renamed_[result] = target;
  return {};
}

ValueId Builder::exact_since(ValueId first, ValueId result) {
  for (ValueId id = first; id < next_value(); ++id) graph_.values[id].is_exact = true;
  return result;
}

bool Builder::spend(std::uint64_t bytes) { return check(graph_.budget.spend(bytes)); }

bool Builder::check_table(const char* meaning, double count) {
  return check_length(meaning, count) && check(graph_.budget.count_table(static_cast<std::uint64_t>(count)));
}

bool Builder::check_length(const char* meaning, double count) {
  // Each takes a double while it is listed.
  constexpr int kLongest = 1 << 24;
  if (!(count >= 0 && count <= kLongest)) {
    return check(
        unsupported("a table's length is out of range", count, " for ", meaning, "; accepted: 0 to ", kLongest));
  }
  // As a tensor, each takes a byte at least.
  const std::uint64_t limit = graph_.budget.limits().tensor_bytes;
  if (count <= static_cast<double>(limit)) return ok();
  return check(failure(StatusCode::OutOfMemory, "a table is too large", count, " for ", meaning,
                       "; the limit on tensor bytes is ", limit));
}

ValueId Builder::constant(const TensorInfo& info, const std::vector<double>& values) {
  if (!check(ops::check_movable("a constant", &info))) return kNoValue;
  if (values.size() != info.element_count()) {
    return fail(invalid("wrong number of values", values.size(), " for ", info));
  }
  if (!spend(info.byte_size())) return kNoValue;
  Result<Memory> memory = HostDevice::allocate_host(info.byte_size());
  if (!check(memory.status())) return kNoValue;
  const OutputStage stage = ops::output_stage(info);
  with_element_type(info.data_type(), [&](auto element) {
    using T = decltype(element);
    std::transform(values.begin(), values.end(), memory->address().as<T>(), [&](double value) {
      if constexpr (std::is_integral_v<T>) {
        if (info.data_type() == DataType::Bool) return static_cast<T>(value != 0);
        if (!is_quantized(info.data_type())) return saturated<T>(value);
        return static_cast<T>(quantize(static_cast<float>(value), info.quantization().scale(), stage));
      } else {
        return T(static_cast<float>(value));
      }
    });
  });
  // Its numbers may well have come from a shape.
  return graph_.add_value({name_, info, [memory] { return memory; }, /*depends_on_shapes=*/true});
}

ValueId Builder::indices(const std::vector<std::int32_t>& values) {
  return constant({{static_cast<std::int32_t>(values.size())}, DataType::S32}, {values.begin(), values.end()});
}

ValueId Builder::scalar(double value, ValueId like) {
  return constant({Shape{}, type(like), info(like).quantization()}, {value});
}

std::vector<double> Builder::values(ValueId id, const char* meaning) {
  if (id == kNoValue) check(invalid("an input is missing", meaning));
  if (!ok()) return {};
  const graph::Value& value = graph_.values[current(id)];
  if (!value.contents) {
    check(unsupported("a parameter is not constant", meaning, " comes from '", value.name,
                      "', which is known only at run time"));
  }
  if (!check(ops::check_movable(meaning, &value.info))) return {};
  const auto count = static_cast<double>(value.info.element_count());
  const bool is_generated = value.is_folded && value.info.element_count() > value.stored_elements;
  if (!(is_generated ? check_table(meaning, count) : check_length(meaning, count))) return {};
  const Result<Memory> memory = value.contents();
  if (!check(memory.status())) return {};
  const Encoding encoding = ops::encoding(value.info);
  std::vector<double> numbers(value.info.element_count());
  with_element_type(encoding.type, [&](auto element) {
    using T = decltype(element);
    using Number = std::conditional_t<std::is_integral_v<T>, double, float>;
    for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = static_cast<Number>(memory->address().as<T>()[i]);
  });
  if (is_quantized(encoding.type)) {
    for (double& number : numbers) number = (number - encoding.zero_point) * encoding.scale;
  }
  return numbers;
}

std::vector<std::int32_t> Builder::integers(ValueId id, const char* meaning) {
  const std::vector<double> numbers = values(id, meaning);
  std::vector<std::int32_t> whole(numbers.size());
  std::transform(numbers.begin(), numbers.end(), whole.begin(), saturated<std::int32_t>);
  return whole;
}

ValueId Builder::reshape(ValueId id, const Shape& to) {
  return ok() && id != kNoValue && to == shape(id) ? id : add(op::Reshape{to}, {id});
}

ValueId Builder::permute(ValueId id, const Dims& order) {
  const TensorInfo input = info(id);
  TensorInfo output;
  if (!check(ops::infer(op::Permute{order}, {&input}, output))) return kNoValue;
  std::vector<int> moved;
  for (const int from : order) {
    if (input.shape()[axis(id, from)] != 1) moved.push_back(axis(id, from));
  }
  return std::is_sorted(moved.begin(), moved.end()) ? reshape(id, output.shape()) : add(op::Permute{order}, {id});
}

ValueId Builder::move_axis(ValueId id, int from, int to) {
  from = axis(id, from);
  to = axis(id, to);
  Dims order;
  for (int place = 0; place < rank(id); ++place) {
    const int among_others = place < to ? place : place - 1;
    order.push_back(place == to ? from : among_others < from ? among_others : among_others + 1);
  }
  return permute(id, order);
}

ValueId Builder::slice(ValueId id, int along, std::int32_t begin, std::int32_t end, std::int32_t step) {
  along = axis(id, along);
  if (ok() && begin == 0 && end >= shape(id)[along] && step == 1) return id;
  op::StridedSlice op;
  for (int i = 0; i <= along; ++i) {
    op.begin.push_back(i == along ? begin : 0);
    op.end.push_back(i == along ? end : INT32_MAX);
    op.step.push_back(i == along ? step : 1);
  }
  return add(op, {id});
}

ValueId Builder::broadcast(ValueId id, const Shape& to) {
  return ok() && id != kNoValue && to == shape(id) ? id : add(ops::Broadcast{to}, {id});
}

}  // namespace trefoil::decompositions
