#include "graph/lone_node.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "core/error.h"
#include "core/half.h"

namespace trefoil::graph {
namespace {

template <class Element, class Draw>
void fill(std::vector<std::byte>& bytes, Draw draw) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Element)) {
    const auto element = static_cast<Element>(draw());
    std::memcpy(&bytes[at], &element, sizeof element);
  }
}

}  // namespace

std::vector<std::byte> random_values(const TensorInfo& info, std::size_t seed) {
  std::minstd_rand generator(static_cast<std::minstd_rand::result_type>(seed + 1));
  const auto real = [&] { return std::uniform_real_distribution<float>(-1, 1)(generator); };
  std::vector<std::byte> bytes(info.byte_size());
  if (info.data_type() == DataType::F32) {
    fill<float>(bytes, real);
  } else if (info.data_type() == DataType::F16) {
    fill<Half>(bytes, real);
  } else {
    fill<std::uint8_t>(bytes, [&] { return generator() >> 8; });
  }
  return bytes;
}

Result<Address> LoneNode::reserve(std::size_t bytes) {
  TREFOIL_LET(memory, device_->allocate(bytes));
  return memory_.emplace_back(memory).address();
}

Result<Address> LoneNode::place(const Value& value, std::size_t seed) {
  const std::size_t bytes = value.info.byte_size();
  TREFOIL_LET(address, reserve(bytes));
  if (bytes == 0) return address;
  if (value.contents) {
    TREFOIL_LET(contents, value.contents());
    TREFOIL_TRY(device_->write(address, contents.base.get(), bytes));
  } else {
    TREFOIL_TRY(device_->write(address, random_values(value.info, seed).data(), bytes));
  }
  return address;
}

Result<LoneNode> LoneNode::make(Device& device, const Graph& graph, const Node& node, KernelPointer kernel) {
  LoneNode lone(device, std::move(kernel));
  FixedArguments& arguments = lone.arguments_;
  for (const ValueId id : node.inputs) {
    TREFOIL_LET(input, id == kNoValue ? Address{} : lone.place(graph.values[id], arguments.inputs.size()));
    arguments.inputs.push_back(input);
  }
  // Random too, so that a kernel which leaves some of it out cannot pass on what an earlier one wrote there.
  const Value& result = graph.values[node.outputs[0]];
  TREFOIL_LET(output, lone.place(result, node.inputs.size()));
  TREFOIL_LET(temporary, lone.reserve(lone.kernel_->workspace().temporary));
  TREFOIL_LET(persistent, lone.reserve(lone.kernel_->workspace().persistent));
  lone.output_bytes_ = result.info.byte_size();
  arguments.outputs = {output};
  arguments.temporary = temporary;
  arguments.persistent = persistent;
  TREFOIL_TRY(lone.kernel_->prepare(arguments));
  return lone;
}

Result<std::vector<std::byte>> LoneNode::output() const {
  std::vector<std::byte> bytes(output_bytes_);
  TREFOIL_TRY(run());
  TREFOIL_TRY(device_->read(arguments_.output(0), bytes.data(), bytes.size()));
  return bytes;
}

}  // namespace trefoil::graph
