#include "codegen/streaming.h"

#include <algorithm>
#include <set>

namespace trefoil::codegen {
namespace {

// Each image that a stream makes or reads takes a Rows on the stack, which must stay under 2 KB with the kernels'.
constexpr std::size_t kMostImages = 33;

struct Maker {
  ValueId output = kNoValue;
  WindowAxis window;
  bool is_kept = false;  ///< whole, for later
  std::vector<std::size_t> sources;
  std::vector<std::size_t> readers;
  std::int32_t done = 0;  ///< rows

  bool is_finished() const { return done == window.output; }
};

// Rows are pulled: a layer makes its next one as soon as the rows under its window exist.
class Simulation {
 public:
  explicit Simulation(std::vector<Maker> makers) : makers_(std::move(makers)) {}

  Stream run() && {
    for (const Maker& maker : makers_) {
      if (!maker.is_kept) stream_.capacities[maker.output] = 1;
    }
    while (const std::optional<std::size_t> next = furthest_behind()) make_row(*next);
    return std::move(stream_);
  }

 private:
  std::optional<std::size_t> furthest_behind() const {
    std::optional<std::size_t> found;
    const auto progress = [&](std::size_t i) {
      return static_cast<double>(makers_[i].done) / makers_[i].window.output;
    };
    for (std::size_t i = 0; i < makers_.size(); ++i) {
      if (makers_[i].is_kept && !makers_[i].is_finished() && (!found || progress(i) < progress(*found))) found = i;
    }
    return found;
  }

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than a stream is long
  void make_row(std::size_t index) {
    Maker& maker = makers_[index];
    const std::int32_t needed =
        std::min(maker.window.source(maker.done, maker.window.size - 1) + 1, maker.window.input);
    for (const std::size_t source : maker.sources) {
      while (makers_[source].done < needed) make_row(source);
    }
    std::int32_t oldest = maker.done;
    for (const std::size_t reader : maker.readers) {
      const Maker& other = makers_[reader];
      if (!other.is_finished()) oldest = std::min(oldest, std::max(other.window.source(other.done, 0), 0));
    }
    ++maker.done;
    if (!maker.is_kept) {
      stream_.capacities[maker.output] = std::max(stream_.capacities[maker.output], maker.done - oldest);
    }
    stream_.order.push_back(static_cast<std::uint8_t>(index));
  }

  std::vector<Maker> makers_;
  Stream stream_;
};

}  // namespace

std::optional<Stream> make_stream(const LayerList& list, std::size_t first, std::size_t last) {
  std::vector<Maker> makers;
  std::set<ValueId> images;
  for (std::size_t i = first; i < last; ++i) {
    const Layer& layer = list.layers[i];
    if (!layer.rows) return std::nullopt;
    const ValueId output = layer.node->outputs[0];
    Maker maker{output, *layer.rows, list.last_use[output] >= static_cast<std::ptrdiff_t>(last), {}, {}};
    images.insert(output);
    for (const ValueId id : layer.node->inputs) {
      if (list.is_in_arena(id)) images.insert(id);
      for (std::size_t source = 0; source < makers.size() && id != kNoValue; ++source) {
        if (makers[source].output != list.roots[id]) continue;
        // A reshape makes other rows of the same bytes.
        if (list.info(id).shape() != list.info(list.roots[id]).shape()) return std::nullopt;
        maker.sources.push_back(source);
        makers[source].readers.push_back(makers.size());
      }
    }
    makers.push_back(std::move(maker));
  }
  if (images.size() > kMostImages) return std::nullopt;
  return Simulation(std::move(makers)).run();
}

}  // namespace trefoil::codegen
