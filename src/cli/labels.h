// The names of a classifier's classes.
#pragma once

#include <trefoil/status.h>
#include <trefoil/tensor_info.h>

#include <cstddef>
#include <string>
#include <vector>

#include "cli/json.h"

namespace trefoil::cli {

using Labels = std::vector<std::string>;

/// One label per line, in UTF-8, all with or all without their class's number in front.
Result<Labels> read_labels(const std::string& path);

/// Whether a tensor has one score per label, for one input or for each of a batch.
bool holds_scores_for(const Labels& labels, const TensorInfo& info);

void print_top_classes(const Labels& labels, const TensorInfo& info, Span<const std::byte> scores);
/// A list for each item of the batch.
Json describe_top_classes(const Labels& labels, const TensorInfo& info, Span<const std::byte> scores);

}  // namespace trefoil::cli
