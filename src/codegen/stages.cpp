#include "codegen/stages.h"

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
  explicit Choices(const LayerList& program) : program_(program), waiting_(program.layers.size() + 2) {
    const graph::Graph& graph = *program.graph;
    const auto count = static_cast<std::ptrdiff_t>(program.layers.size());
    last_use.assign(graph.values.size(), -1);
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      for (const ValueId id : program.layers[i].node->inputs) use(id, i);
      for (const ValueId id : program.layers[i].node->outputs) use(id, i);
    }
    for (const ValueId id : graph.outputs) use(id, count);
    for (const auto& state : graph.states) use(state.next, count);

    // Each tensor adds to the layer at which it starts to wait, and takes away after its last; the sums come last.
    const auto wait = [&](ValueId id, std::ptrdiff_t from) {
      if (from > last_use[id]) return;
      waiting_[from] += aligned_bytes(program.info(id));
      waiting_[last_use[id] + 1] -= aligned_bytes(program.info(id));
    };
    for (const ValueId id : graph.inputs) wait(id, 0);
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      for (const ValueId id : program.layers[i].node->outputs) wait(id, i + 1);
    }
    std::partial_sum(waiting_.begin(), waiting_.end(), waiting_.begin());
  }

  std::vector<Stage> starting_at(std::size_t first, bool may_squeeze) const {
    const Layer& layer = program_.layers[first];
    std::vector<Stage> stages{make_stage(first, first + 1, {})};
    for (std::size_t i = 0; i < layer.leads.size(); ++i) {
      const ValueId id = layer.node->inputs[i];
      if (!layer.leads[i] || !program_.is_in_arena(id) || (!may_squeeze && !layer.is_elementwise)) continue;
      if (last_use[program_.roots[id]] > static_cast<std::ptrdiff_t>(first)) continue;
      Stage stage = stages[0];
      stage.overlapped = program_.roots[id];
      stage.lead = aligned(*layer.leads[i]);
      const std::int64_t input = aligned_bytes(program_.info(id));
      stage.bytes += std::max(input + stage.lead, stage.made[0].bytes) - input - stage.made[0].bytes;
      stages.push_back(std::move(stage));
    }
    for (std::size_t last = first + 2; last <= program_.layers.size() && may_squeeze; ++last) {
      const std::optional<Stream> stream = make_stream(program_, first, last, last_use);
      if (!stream) break;
      stages.push_back(make_stage(first, last, *stream));
    }
    return stages;
  }

  std::vector<std::ptrdiff_t> last_use;

 private:
  void use(ValueId id, std::ptrdiff_t layer) {
    if (program_.is_in_arena(id)) last_use[program_.roots[id]] = layer;
  }

  Stage make_stage(std::size_t first, std::size_t last, const Stream& stream) const {
    Stage stage{first, last, {}, waiting_[first], kNoValue, 0, stream.order};
    std::int32_t scratch = 0;
    for (std::size_t i = first; i < last; ++i) {
      scratch = std::max(scratch, program_.layers[i].scratch_bytes);
      for (const ValueId id : program_.layers[i].node->outputs) {
        const TensorInfo& info = program_.info(id);
        const auto found = stream.capacities.find(id);
        const std::int32_t rows = found != stream.capacities.end() ? found->second : 0;
        const auto whole = static_cast<std::int64_t>(info.byte_size());
        stage.made.push_back({id, aligned(rows > 0 ? whole / info.shape()[1] * rows : whole), rows});
      }
    }
    stage.made.push_back({kNoValue, aligned(scratch)});
    for (const Buffer& buffer : stage.made) stage.bytes += buffer.bytes;
    return stage;
  }

  const LayerList& program_;
  std::vector<std::int64_t> waiting_;  ///< bytes of the tensors that exist before each layer
};

// Streaming costs more instructions than overlapping does, which at worst moves a tensor.
std::int64_t effort(const Stage& stage) {
  if (stage.is_streamed()) return 4 * static_cast<std::int64_t>(stage.last - stage.first);
  return stage.overlapped != kNoValue ? 1 : 0;
}

/// The stages from the first layer to the last for which `extend(stage, cost of those after it)` is least.
template <class Extend>
std::vector<Stage> cheapest_path(const std::vector<std::vector<Stage>>& choices, Extend extend) {
  std::vector<std::int64_t> costs(choices.size() + 1);
  std::vector<const Stage*> best(choices.size());
  for (std::size_t first = choices.size(); first-- > 0;) {
    for (const Stage& stage : choices[first]) {
      const std::int64_t cost = extend(stage, costs[stage.last]);
      if (best[first] != nullptr && cost >= costs[first]) continue;
      best[first] = &stage;
      costs[first] = cost;
    }
  }
  std::vector<Stage> path;
  for (std::size_t first = 0; first < choices.size(); first = path.back().last) path.push_back(*best[first]);
  return path;
}

std::int64_t peak(const std::vector<Stage>& stages, std::int64_t bytes) {
  for (const Stage& stage : stages) bytes = std::max(bytes, stage.bytes);
  return bytes;
}

}  // namespace

std::int64_t aligned_bytes(const TensorInfo& info) { return aligned(static_cast<std::int64_t>(info.byte_size())); }

Staging make_stages(const LayerList& program, std::optional<std::int64_t> most_bytes) {
  Choices lister(program);
  std::vector<std::vector<Stage>> choices(program.layers.size());
  for (std::size_t i = 0; i < choices.size(); ++i) choices[i] = lister.starting_at(i, most_bytes.has_value());
  std::int64_t inputs = 0;
  for (const ValueId id : program.graph->inputs) inputs += aligned_bytes(program.info(id));
  // An array cannot be empty.
  inputs = std::max<std::int64_t>(inputs, micro::kArenaAlignment);

  const std::int64_t least =
      peak(cheapest_path(choices, [](const Stage& stage, std::int64_t rest) { return std::max(stage.bytes, rest); }),
           inputs);
  const std::int64_t limit = std::max(least, most_bytes.value_or(0));
  std::vector<Stage> stages = cheapest_path(choices, [&](const Stage& stage, std::int64_t rest) {
    return rest + (stage.bytes > limit ? INT32_MAX : effort(stage));
  });
  const std::int64_t bytes = peak(stages, inputs);
  return {std::move(stages), std::move(lister.last_use), bytes};
}

}  // namespace trefoil::codegen
