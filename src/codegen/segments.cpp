#include "codegen/segments.h"

#include <algorithm>
#include <numeric>

#include "codegen/streaming.h"
#include "micro/kernels/arena.h"

namespace trefoil::codegen {
namespace {

std::int64_t aligned(std::int64_t bytes) { return round_up<std::int64_t>(bytes, micro::kArenaAlignment); }

/// Lists the ways to run the layers from one on.
class Choices {
 public:
  explicit Choices(const LayerList& list) : list_(list), waiting_(list.layers.size() + 2) {
    const graph::Graph& graph = *list.graph;
    const auto count = static_cast<std::ptrdiff_t>(list.layers.size());

    // A difference array: a tensor adds its bytes where it starts to wait, and subtracts them after its last use.
    // The running sum is then the bytes that are live before each layer.
    const auto wait = [&](ValueId id, std::ptrdiff_t from) {
      if (from > list.last_use[id]) return;
      waiting_[from] += aligned_bytes(list.info(id));
      waiting_[list.last_use[id] + 1] -= aligned_bytes(list.info(id));
    };
    for (const ValueId id : graph.inputs) wait(id, 0);
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      for (const ValueId id : list.layers[i].node->outputs) wait(id, i + 1);
    }
    std::partial_sum(waiting_.begin(), waiting_.end(), waiting_.begin());
  }

  std::vector<Segment> starting_at(std::size_t first, bool may_squeeze) const {
    std::vector<Segment> segments;
    add_single(make_segment(first, first + 1, {}, false), may_squeeze, segments);
    if (!may_squeeze) return segments;
    const Segment frugal = make_segment(first, first + 1, {}, true);
    if (list_.layers[first].may_go_without_scratch) add_single(frugal, may_squeeze, segments);
    for (std::size_t last = first + 2; last <= list_.layers.size(); ++last) {
      const std::optional<Stream> stream = make_stream(list_, first, last);
      if (!stream) break;
      segments.push_back(make_segment(first, last, *stream, false));
      Segment smaller = make_segment(first, last, *stream, true);
      if (smaller.bytes < segments.back().bytes) segments.push_back(std::move(smaller));
    }
    return segments;
  }

 private:
  /// Adds one layer as it is, and over each input that it may overlap.
  void add_single(const Segment& whole, bool may_squeeze, std::vector<Segment>& segments) const {
    const std::size_t first = whole.first;
    const Layer& layer = list_.layers[first];
    segments.push_back(whole);
    for (std::size_t i = 0; i < layer.leads.size(); ++i) {
      const ValueId id = layer.node->inputs[i];
      if (!layer.leads[i] || !list_.is_in_arena(id) || (!may_squeeze && !layer.is_elementwise)) continue;
      if (list_.last_use[list_.roots[id]] > static_cast<std::ptrdiff_t>(first)) continue;
      Segment segment = whole;
      segment.overlapped = list_.roots[id];
      segment.lead = aligned(*layer.leads[i] - (whole.slowed_layers > 0 ? layer.lead_for_scratch : 0));
      const std::int64_t input = aligned_bytes(list_.info(id));
      segment.bytes += std::max(input + segment.lead, segment.made[0].bytes) - input - segment.made[0].bytes;
      segments.push_back(std::move(segment));
    }
  }

  /// A frugal one has only the scratch that its layers cannot go without.
  Segment make_segment(std::size_t first, std::size_t last, const Stream& stream, bool is_frugal) const {
    Segment segment{first, last, {}, waiting_[first], kNoValue, 0, stream.order};
    std::int32_t scratch = 0;
    for (std::size_t i = first; i < last; ++i) {
      const Layer& layer = list_.layers[i];
      if (is_frugal && layer.may_go_without_scratch) {
        ++segment.slowed_layers;
      } else {
        scratch = std::max(scratch, layer.scratch_bytes);
      }
      for (const ValueId id : list_.layers[i].node->outputs) {
        const TensorInfo& info = list_.info(id);
        const auto found = stream.capacities.find(id);
        const std::int32_t rows = found != stream.capacities.end() ? found->second : 0;
        const auto whole = static_cast<std::int64_t>(info.byte_size());
        segment.made.push_back({id, aligned(rows > 0 ? whole / info.shape()[1] * rows : whole), rows});
      }
    }
    segment.made.push_back({kNoValue, aligned(scratch)});
    for (const Buffer& buffer : segment.made) segment.bytes += buffer.bytes;
    return segment;
  }

  const LayerList& list_;
  std::vector<std::int64_t> waiting_;  ///< bytes of the tensors that exist before each layer
};

// Streaming costs more instructions than overlapping does, which at worst moves a tensor. A reference kernel costs far
// more than either.
std::int64_t effort(const Segment& segment) {
  const std::int64_t slowing = std::int64_t{segment.slowed_layers} << 12;
  if (segment.is_streamed()) return slowing + 4 * static_cast<std::int64_t>(segment.last - segment.first);
  return slowing + (segment.overlapped != kNoValue ? 1 : 0);
}

/// The segments from the first layer to the last for which `extend(segment, cost of those after it)` is least.
template <class Extend>
std::vector<Segment> cheapest_path(const std::vector<std::vector<Segment>>& choices, Extend extend) {
  std::vector<std::int64_t> costs(choices.size() + 1);
  std::vector<const Segment*> best(choices.size());
  for (std::size_t first = choices.size(); first-- > 0;) {
    for (const Segment& segment : choices[first]) {
      const std::int64_t cost = extend(segment, costs[segment.last]);
      if (best[first] != nullptr && cost >= costs[first]) continue;
      best[first] = &segment;
      costs[first] = cost;
    }
  }
  std::vector<Segment> path;
  for (std::size_t first = 0; first < choices.size(); first = path.back().last) path.push_back(*best[first]);
  return path;
}

std::int64_t peak(const std::vector<Segment>& segments, std::int64_t bytes) {
  for (const Segment& segment : segments) bytes = std::max(bytes, segment.bytes);
  return bytes;
}

}  // namespace

std::int64_t aligned_bytes(const TensorInfo& info) { return aligned(static_cast<std::int64_t>(info.byte_size())); }

Segmentation make_segments(const LayerList& list, std::optional<std::int64_t> most_bytes) {
  const Choices lister(list);
  std::vector<std::vector<Segment>> choices(list.layers.size());
  for (std::size_t i = 0; i < choices.size(); ++i) choices[i] = lister.starting_at(i, most_bytes.has_value());
  std::int64_t inputs = 0;
  for (const ValueId id : list.graph->inputs) inputs += aligned_bytes(list.info(id));
  // An array cannot be empty.
  inputs = std::max<std::int64_t>(inputs, micro::kArenaAlignment);

  const std::int64_t least = peak(
      cheapest_path(choices, [](const Segment& segment, std::int64_t rest) { return std::max(segment.bytes, rest); }),
      inputs);
  const std::int64_t limit = std::max(least, most_bytes.value_or(0));
  std::vector<Segment> segments = cheapest_path(choices, [&](const Segment& segment, std::int64_t rest) {
    return rest + (segment.bytes > limit ? INT32_MAX : effort(segment));
  });
  const std::int64_t bytes = peak(segments, inputs);
  return {std::move(segments), bytes};
}

}  // namespace trefoil::codegen
