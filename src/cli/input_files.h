// The arrays and images that --input names, as the inputs of one run.
#pragma once

#include "cli/commands.h"
#include "cli/files.h"
#include "formats/npy/npy.h"

namespace trefoil::cli {

/// One of each for each of the model's inputs, in its order.
struct InputFiles {
  Paths paths;
  std::vector<npy::Array> arrays;
};

Result<InputFiles> read_inputs(const ModelRunArguments& arguments, const Model& model);

/// Gives `options` the shapes of the inputs.
void fit_options(const InputFiles& inputs, NetworkOptions& options);

/// A wrong shape surfaces at some node deep in the model, so such a failure first names the files that changed a shape.
Result<ReadyNetwork> configure_for_inputs(const Target& target, const Model& model, const NetworkOptions& options,
                                          const InputFiles& inputs);

Status write_inputs(const InputFiles& inputs, Network& network);

}  // namespace trefoil::cli
