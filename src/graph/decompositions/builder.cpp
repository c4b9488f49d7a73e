// The builder's nodes, constants and movement. Its element-wise part is in arithmetic.cpp.
#include "graph/decompositions/builder.h"

#include <algorithm>

#include "backend/host_device.h"
#include "core/dispatch.h"
#include "graph/decompositions/decompositions.h"
#include "graph/shapes/arithmetic.h"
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

std::vector<Dim> joined_sizes(std::vector<Dim> first, const std::vector<Dim>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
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

const TensorInfo& Builder::example(ValueId id) const {
  static const TensorInfo kNothing;
  return id != kNoValue ? graph_.values[id].info : kNothing;
}

TensorInfo Builder::info(ValueId id) const {
  graph_.fix_shape(id);
  return example(id);
}

std::int32_t Builder::extent(ValueId id, int along) {
  along = axis(id, along);
  return ok() ? static_cast<std::int32_t>(graph_.fix(dims(id)[along])) : 0;
}

bool Builder::is_empty(const SymbolicShape& extents) {
  const auto zero = std::find_if(extents.begin(), extents.end(), [](Dim dim) { return dim.example() == 0; });
  if (zero != extents.end()) return graph_.fix(*zero) == 0;
  for (const Dim dim : extents) graph_.assume(less(0, dim));
  return false;
}

int Builder::axis(ValueId id, int counted_from_either_end) {
  return check(ops::check_axis(counted_from_either_end, rank(id))) ? ops::wrap_axis(counted_from_either_end, rank(id))
                                                                   : 0;
}

std::vector<ValueId> Builder::add_node(graph::Node node, const std::vector<TensorInfo>& outputs) {
  std::vector<ValueId> results;
  if (ok()) {
    for (ValueId& id : node.inputs) id = current(id);
    for (const TensorInfo& like : outputs) {
      results.push_back(graph_.add_value({name_, TensorInfo(like.data_type(), like.quantization())}));
    }
    node.outputs = results;
    check(graph_.add_node(std::move(node)));
  }
  return ok() ? results : std::vector<ValueId>(outputs.size(), kNoValue);
}

ValueId Builder::add_node(graph::Node node, const TensorInfo& like) {
  const graph::Operation& operation = node.operation;
  const auto* evaluate = operation.as<ops::Evaluate>();
  const bool has_own_type = operation.as<ops::TopK>() != nullptr || operation.as<op::Dequantize>() != nullptr ||
                            (evaluate != nullptr && is_comparison(evaluate->formula));
  const auto model =
      std::find_if(node.inputs.begin(), node.inputs.end(), [&](ValueId id) { return is_quantized(type(id)); });
  const bool inherits = like.data_type() == DataType::Unknown && !has_own_type && model != node.inputs.end();
  const std::vector<TensorInfo> outputs{inherits ? elements(*model) : like};
  return add_node(std::move(node), outputs)[0];
}

std::vector<ValueId> Builder::add_on_host(const op::Lambda& lambda, std::vector<ValueId> inputs,
                                          const std::vector<HostOutput>& outputs) {
  graph::Node node{graph::Operation(lambda), std::move(inputs), {}};  // From here on, a refusal frees it.
  for (ValueId& id : node.inputs) id = current(id);
  for (const HostOutput& output : outputs) {
    const TensorInfo described(output.shape.example(), output.type);
    if (!check(check_descriptor("output", described))) break;
    graph_.set_shape(node.outputs.emplace_back(graph_.add_value({name_, described})), output.shape);
  }
  return ok() && check(graph_.add_host_node(node)) ? node.outputs : std::vector<ValueId>(outputs.size(), kNoValue);
}

ValueId Builder::current(ValueId id) const {
  const auto found = renamed_.find(id);
  return found != renamed_.end() ? found->second : id;
}

Status Builder::finish(ValueId result, ValueId target) {
  const TensorInfo wanted = elements(target);
  if (wanted.data_type() != DataType::Unknown) result = convert(result, wanted);
  if (result == kNoValue) check(invalid("an input is missing"));
  if (!ok()) return status_;
  // A node of our own that nothing reads yet can write the target itself, and so stays open to fusion.
  std::vector<ValueId> none;
  std::vector<ValueId>& latest = result >= first_value_ && !graph_.nodes.empty() ? graph_.nodes.back().outputs : none;
  const auto place = std::find(latest.begin(), latest.end(), result);
  const bool is_observed = !graph_.observations.empty() && graph_.observations.back().value >= first_value_;
  if (place == latest.end() || is_observed) {
    graph_.values[target].info = {};
    check(graph_.add_node(
        {graph::Operation(op::Reshape{example(result).shape()}), {current(result)}, {target}, dims(result)}));
    return status_;
  }
  graph::Value& written = graph_.values[target];
  written.info = example(result);
  written.open_shape = graph_.values[result].open_shape;
  written.depends_on_data = graph_.values[result].depends_on_data;
  written.producer = graph_.values[result].producer;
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
  return graph_.add_value({name_, info, graph::contents_in(*memory), /*is_generated=*/true});
}

ValueId Builder::indices(const std::vector<std::int32_t>& values) {
  return constant({{static_cast<std::int32_t>(values.size())}, DataType::S32}, {values.begin(), values.end()});
}

ValueId Builder::scalar(double value, ValueId like) {
  return constant({Shape{}, type(like), quantization(like)}, {value});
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

std::vector<std::int32_t> Builder::saturated_integers(const std::vector<double>& numbers) {
  std::vector<std::int32_t> whole(numbers.size());
  std::transform(numbers.begin(), numbers.end(), whole.begin(), saturated<std::int32_t>);
  return whole;
}

ValueId Builder::literal(const TensorInfo& info, const std::vector<Dim>& numbers) {
  if (!ok()) return kNoValue;
  const ValueId id = graph_.add_value({name_, info});
  return check(graph_.set_elements(id, numbers)) ? id : kNoValue;
}

ValueId Builder::number(Dim dim) { return literal({Shape{}, DataType::S32}, {dim}); }

ValueId Builder::count_up(DataType type, Dim count) {
  if (count.is_fixed()) return sequence(*this, type, static_cast<double>(count.example()));
  const TensorInfo counted(SymbolicShape{count}.example(), type);
  if (!check(graph_.budget.admit(counted)) || !check(check_descriptor("a sequence", counted))) return kNoValue;
  const ValueId id = graph_.add_value({name_, counted});
  graph_.set_shape(id, {count});
  graph_.values[id].literal = graph::Literal::Count;
  graph_.values[id].depends_on_data = count.depends_on_data();
  return id;
}

std::vector<Dim> Builder::observe(ValueId id, std::int64_t guess) {
  if (id == kNoValue) check(invalid("an input is missing"));
  if (!ok()) return {};
  Result<std::vector<Dim>> numbers = graph::elements_of(graph_, current(id), guess);
  return check(numbers.status()) ? *std::move(numbers) : std::vector<Dim>();
}

ValueId Builder::reshape(ValueId id, const SymbolicShape& to) {
  if (ok() && id != kNoValue && to == dims(id)) return id;
  return add_node({graph::Operation(op::Reshape{to.example()}), {id}, {}, to});
}

ValueId Builder::permute(ValueId id, const Dims& order) {
  const TensorInfo input = example(id);
  TensorInfo output;
  if (!check(ops::infer(op::Permute{order}, {&input}, output))) return kNoValue;
  const SymbolicShape from = dims(id);
  SymbolicShape to;
  std::vector<int> moved;
  for (const int listed : order) {
    if (to.emplace_back(from[axis(id, listed)]) != 1) moved.push_back(axis(id, listed));
  }
  return std::is_sorted(moved.begin(), moved.end()) ? reshape(id, to) : add(op::Permute{order}, {id});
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

ValueId Builder::slice(ValueId id, int along, Dim begin, Dim end, std::int32_t step) {
  along = axis(id, along);
  SymbolicShape begins(along, Dim(0));
  SymbolicShape ends(along, Dim(INT32_MAX));
  Dims steps = SymbolicShape(along, Dim(1)).example();
  begins.push_back(begin);
  ends.push_back(end);
  steps.push_back(step);
  return slice(id, begins, ends, steps);
}

ValueId Builder::slice(ValueId id, const SymbolicShape& begin, const SymbolicShape& end, const Dims& steps) {
  const SymbolicShape from = dims(id);
  bool is_whole = ok() && begin.rank() <= from.rank();
  for (int i = 0; is_whole && i < begin.rank(); ++i) {
    const bool reaches_end = (end[i].is_fixed() && end[i].example() >= INT32_MAX) || less(end[i], from[i]) == 0;
    is_whole = begin[i] == 0 && reaches_end && steps[i] == 1;
  }
  if (is_whole) return id;
  return add_node(
      {graph::Operation(op::StridedSlice{begin.example(), end.example(), steps}), {id}, {}, joined_sizes(begin, end)});
}

ValueId Builder::pad(ValueId id, const SymbolicShape& before, const SymbolicShape& after, double value) {
  const std::vector<Dim> sizes = joined_sizes(before, after);
  if (std::all_of(sizes.begin(), sizes.end(), [](Dim size) { return size == 0; })) return id;
  return add_node({graph::Operation(op::Pad{before.example(), after.example(), value}), {id}, {}, sizes});
}

ValueId Builder::broadcast(ValueId id, const SymbolicShape& to) {
  if (ok() && id != kNoValue && to == dims(id)) return id;
  return add_node({graph::Operation(ops::Broadcast{to.example()}), {id}, {}, to});
}

}  // namespace trefoil::decompositions
