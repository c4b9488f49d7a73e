// What a .tflite file says of its inputs that running it does not need: open axes, and the normalisation of images.
#pragma once

#include "formats/tflite/file.h"
#include "formats/tflite/flat_table.h"
#include "graph/model_source.h"

namespace trefoil::tflite {

/// The metadata is a FlatBuffer with a schema of its own, kept in one of the model's buffers.
namespace metadata {
inline constexpr const char* kName = "TFLITE_METADATA";
// The model's list of such buffers, and the fields of an entry.
inline constexpr Reference kEntries{6}, kEntryName{0};
inline constexpr Field<std::uint32_t> kEntryBuffer{1};
// From the root down to an input's NormalizationOptions.
inline constexpr Reference kGraphs{3}, kInputs{2}, kSteps{4}, kOptions{1}, kMean{0}, kDeviation{1};
inline constexpr Field<std::uint8_t> kOptionsKind{0};
inline constexpr int kNormalization = 1;
}  // namespace metadata

/// One for each input. Damaged metadata counts as none, because the model runs without it.
std::vector<InputHints> read_input_hints(const File& file, ModelFile& stored);

}  // namespace trefoil::tflite
