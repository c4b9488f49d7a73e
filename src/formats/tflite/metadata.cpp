#include "formats/tflite/metadata.h"

#include "formats/tflite/schema.h"

namespace trefoil::tflite {
namespace {

// It takes a copy, because nothing aligns a buffer inside the model.
void read_normalizations(const std::vector<std::uint8_t>& copy, std::vector<InputHints>& hints) {
  FlatBuffer buffer(Span<const std::byte>(reinterpret_cast<const std::byte*>(copy.data()), copy.size()));
  const std::vector<FlatBuffer::Table> graphs = buffer.root().tables(metadata::kGraphs);
  if (graphs.empty()) return;
  const std::vector<FlatBuffer::Table> inputs = graphs[0].tables(metadata::kInputs);
  for (std::size_t i = 0; i < inputs.size() && i < hints.size(); ++i) {
    const std::vector<FlatBuffer::Table> steps = inputs[i].tables(metadata::kSteps);
    // Inputs may share one list, so reading all of a long one would take quadratic time.
    constexpr std::size_t kMostSteps = 16;
    if (steps.size() > kMostSteps) return;
    for (const FlatBuffer::Table& step : steps) {
      if (step.get(metadata::kOptionsKind) != metadata::kNormalization) continue;
      hints[i].mean = step.table(metadata::kOptions).numbers<float>(metadata::kMean);
      hints[i].deviation = step.table(metadata::kOptions).numbers<float>(metadata::kDeviation);
      if (buffer.damaged()) hints[i].mean = hints[i].deviation = {};
    }
  }
}

}  // namespace

std::vector<InputHints> read_input_hints(const File& file, ModelFile& stored) {
  constexpr Reference kShapeSignature{7};
  std::vector<InputHints> hints(file.inputs.size());
  FlatBuffer buffer(stored);
  const FlatBuffer::Table model = buffer.root();
  const std::vector<FlatBuffer::Table> tensors =
      model.tables(schema::model::kSubgraphs)[0].tables(schema::subgraph::kTensors);
  for (std::size_t i = 0; i < hints.size(); ++i) {
    const std::vector<std::int32_t> extents = tensors[file.inputs[i]].numbers<std::int32_t>(kShapeSignature);
    for (std::size_t axis = 0; axis < extents.size() && axis < kMaxRank; ++axis) {
      hints[i].open_axes.emplace_back(extents[axis] < 0 ? "?" : "");
    }
  }
  for (const FlatBuffer::Table& entry : model.tables(metadata::kEntries)) {
    if (entry.text(metadata::kEntryName) != metadata::kName) continue;
    const std::vector<FlatBuffer::Table> buffers = model.tables(schema::model::kBuffers);
    const std::size_t index = entry.get(metadata::kEntryBuffer);
    if (index < buffers.size()) read_normalizations(buffers[index].numbers<std::uint8_t>(schema::buffer::kData), hints);
    break;
  }
  return hints;
}

}  // namespace trefoil::tflite
