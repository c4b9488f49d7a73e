// Greedy decoding with a language model as Optimum or ONNX Runtime's model builder exports it. The key-value cache is
// tied, so it stays inside the network and grows in place.
#pragma once

#include <trefoil/trefoil.h>

#include <algorithm>
#include <cmath>
#include <numeric>

class Decoder {
 public:
  /// The cache gets room for `expected_tokens`, and grows if there are more.
  trefoil::Status configure(const trefoil::Context& context, const trefoil::Model& model,
                            std::int32_t expected_tokens) {
    trefoil::Status first_refusal;
    // Some exporters leave the depth of a head open, and only one depth fits the weights.
    for (const std::int32_t depth : {64, 128, 256, 96, 80, 32}) {
      trefoil::NetworkOptions options = options_for(model, depth);
      options.cache_capacity = expected_tokens;
      trefoil::Status status = network_.configure(context, model, options);
      if (status.ok()) return status;
      if (first_refusal.ok()) first_refusal = status;
    }
    return first_refusal;
  }

  /// Forgets the text so far.
  trefoil::Status reset() {
    seen_ = 0;
    return network_.reset();
  }

  /// Reads more tokens, and gives the likeliest next one.
  trefoil::Result<std::int64_t> next_after(const std::vector<std::int64_t>& tokens) {
    // The model gives logits for every token that it reads, which for a long prompt would outweigh the weights.
    constexpr std::ptrdiff_t kMostAtOnce = 32;
    for (auto first = tokens.begin(); first != tokens.end();) {
      const auto end = first + std::min(kMostAtOnce, tokens.end() - first);
      if (trefoil::Status status = read({first, end}); !status.ok()) return status;
      first = end;
    }
    return likeliest(network_.output(0));
  }

 private:
  trefoil::Status read(const std::vector<std::int64_t>& tokens) {
    std::map<std::string, std::vector<std::int64_t>> inputs{{"input_ids", tokens}};
    inputs["attention_mask"].assign(seen_ + tokens.size(), 1);
    std::vector<std::int64_t>& positions = inputs["position_ids"] = tokens;
    std::iota(positions.begin(), positions.end(), seen_);

    std::map<std::string, trefoil::Shape> shapes;
    for (const auto& [name, index] : fed_) {
      std::vector<std::int64_t>& row = inputs[name];
      const auto length = static_cast<std::int32_t>(row.size());
      // Qwen's models that also read pictures take positions in time, height and width. For text the three are alike.
      const bool has_three_rows = network_.input(index).info().shape().rank() == 3;
      shapes[name] = has_three_rows ? trefoil::Shape{3, 1, length} : trefoil::Shape{1, length};
      for (std::int32_t i = 0; has_three_rows && i < 2 * length; ++i) row.push_back(row[i]);
    }
    trefoil::Status status = network_.resize_inputs(shapes);
    for (const auto& [name, index] : fed_) {
      if (status.ok())
        status = network_.input(index).write(inputs[name].data(), inputs[name].size() * sizeof tokens[0]);
    }
    if (status.ok()) status = network_.run();
    if (status.ok()) seen_ += tokens.size();
    return status;
  }

  trefoil::NetworkOptions options_for(const trefoil::Model& model, std::int32_t head_depth) {
    trefoil::NetworkOptions options;
    fed_.clear();
    for (const trefoil::Model::Port& port : model.inputs()) {
      trefoil::Shape shape = port.info.shape();
      const std::size_t dot = port.name.find('.');
      if (port.name.rfind("past", 0) == 0 && dot != std::string::npos) {
        // Keys and values start empty. Other states, such as those of convolutions and linear attention, keep their
        // size.
        if (shape.rank() == 4 && port.name.find("recurrent") == std::string::npos)
          shape = {1, shape[1], 0, shape[3] > 1 ? shape[3] : head_depth};
        const std::string prefix = port.name.substr(0, dot) == "past_key_values" ? "past_key_values" : "past";
        options.tied_inputs[port.name] = "present" + port.name.substr(prefix.size());
      } else {
        fed_[port.name] = options.input_shapes.size();
      }
      options.input_shapes.push_back(shape);
    }
    return options;
  }

  // Of the last position.
  static trefoil::Result<std::int64_t> likeliest(trefoil::Tensor& logits) {
    const trefoil::TensorInfo& info = logits.info();
    const bool has_halves = info.data_type() == trefoil::DataType::F16;
    if ((!has_halves && info.data_type() != trefoil::DataType::F32) || info.shape().rank() != 3) {
      return trefoil::Status(trefoil::StatusCode::Unsupported, "the first output must be float logits of three axes");
    }
    const trefoil::Result<trefoil::Mapping> mapping = logits.map();
    if (!mapping.ok()) return mapping.status();
    if (has_halves) {
      // A half is a sign and a magnitude, and the magnitudes are in the order of their bits.
      const auto order = [](std::uint16_t bits) { return bits < 0x8000 ? bits : 0x8000 - bits; };
      const auto* last = reinterpret_cast<const std::uint16_t*>(mapping->get()) + info.element_count();
      const auto* first = last - info.shape()[2];
      return std::max_element(first, last, [&](auto a, auto b) { return order(a) < order(b); }) - first;
    }
    const float* end = reinterpret_cast<const float*>(mapping->get()) + info.element_count();
    const float* begin = end - info.shape()[2];
    // Quicker than std::max_element, each step of which waits for the one before to load its element.
    const float best = std::reduce(begin, end, -HUGE_VALF, [](float a, float b) { return std::max(a, b); });
    return std::min(std::find(begin, end, best), end - 1) - begin;
  }

  trefoil::Network network_;
  std::map<std::string, std::size_t> fed_;  ///< the inputs that are not caches
  std::size_t seen_ = 0;
};
